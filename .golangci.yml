version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nilerr, unconvert, usestdlibvars]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
formatters:
  enable: [gofmt]
