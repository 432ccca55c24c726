// Package flagtypes holds the ways of reading a flag that the commands share.
package flagtypes

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"
)

// DecimalIntegers makes kong read every integer flag in base ten. By default it
// follows Go's literals, in which 0100 is 64. Underscores may still group digits.
func DecimalIntegers() kong.Option {
	return kong.OptionFunc(func(k *kong.Kong) error {
		for kind := reflect.Int; kind <= reflect.Uint64; kind++ {
			if err := kong.KindMapper(kind, kong.MapperFunc(decodeDecimal)).Apply(k); err != nil {
				return err
			}
		}
		return nil
	})
}

func decodeDecimal(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("integer")
	if err != nil {
		return err
	}
	digits, bits := strings.ReplaceAll(token.String(), "_", ""), target.Type().Bits()
	if target.CanInt() {
		n, err := strconv.ParseInt(digits, 10, bits)
		if err != nil {
			return fmt.Errorf("expected a decimal integer of %d bits but got %q", bits, token.String())
		}
		target.SetInt(n)
		return nil
	}
	n, err := strconv.ParseUint(digits, 10, bits)
	if err != nil {
		return fmt.Errorf("expected a decimal integer of %d bits, with no sign, but got %q", bits, token.String())
	}
	target.SetUint(n)
	return nil
}
