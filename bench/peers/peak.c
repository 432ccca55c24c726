/* Prints one core's float32 multiply-adds a second, from independent chains in registers. */
#include <stdio.h>
#include <time.h>

#if defined __AVX512F__
enum { BYTES = 64, CHAINS = 24 };
#elif defined __AVX__
enum { BYTES = 32, CHAINS = 12 };
#else
enum { BYTES = 16, CHAINS = 24 };
#endif
enum { ROUNDS = 50000000 };
typedef float vector __attribute__((vector_size(BYTES)));

int main(int argc, char **argv) {
    /* argc keeps the compiler from knowing the numbers. */
    vector chain[CHAINS], factor = (vector){0} + 0.5f / argc, addend = (vector){0} + 0.25f * argc;
    for (int c = 0; c < CHAINS; c++) chain[c] = addend + (float)c;
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 24
        for (int c = 0; c < CHAINS; c++) chain[c] = chain[c] * factor + addend;
    }
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    for (int c = 1; c < CHAINS; c++) chain[0] += chain[c];
    printf("{\"updates_per_second\": %.0f, \"check\": %g}\n", (double)ROUNDS * CHAINS * (BYTES / 4) / seconds, chain[0][0]);
    return 0;
}
