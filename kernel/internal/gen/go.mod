module github.com/sgdboot/sgdboot/kernel/internal/gen

go 1.26.0

require github.com/sgdboot/sgdboot v0.0.0

require golang.org/x/arch v0.33.0

replace github.com/sgdboot/sgdboot => ../../..
