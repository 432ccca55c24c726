package bootpath

import (
	"errors"
	"testing"

	"github.com/sgdboot/sgdboot/bootpath/internal/stored"
)

func TestWhatCouldNotBeLoadedIsNotSaved(t *testing.T) {
	text := "some text"
	layout := func(c *stored.Codec) {
		c.String(&text)
		c.Floats(make([]float64, 5))
	}
	size := int64(len(stored.Seal(checkpointKind, layout)))
	if data, err := seal(checkpointKind, size, layout); err != nil || int64(cap(data)) != size {
		t.Errorf("at the limit of %d bytes, got room for %d and the error %v", size, cap(data), err)
	}
	if data, err := seal(checkpointKind, size-1, layout); !errors.Is(err, ErrConfig) || data != nil {
		t.Errorf("over the limit, got %d bytes and the error %v", len(data), err)
	}
}
