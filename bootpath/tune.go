package bootpath

import (
	"os"
	"strconv"
)

func tune(name string) int { v, _ := strconv.Atoi(os.Getenv(name)); return v }
