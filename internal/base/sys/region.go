package sys

// Source is a file that outlives its removal for as long as a Region pins it.
// It is open only between Borrow and Return, so pins cost no descriptors.
type Source interface {
	Borrow() (File, error)
	Return()
	Unpin()
}

// Region is a run of whole record batches in a file. The zero value is empty.
// Whoever receives a Region must Release it exactly once.
type Region struct {
	Source   Source
	Position int64
	Length   int64
}

// Release lets the file go.
func (r Region) Release() {
	if r.Source != nil {
		r.Source.Unpin()
	}
}

// Use calls fn with the region's file open.
func (r Region) Use(fn func(File) error) error {
	file, err := r.Source.Borrow()
	if err != nil {
		return err
	}
	defer r.Source.Return()
	return fn(file)
}

// AppendTo reads the region onto the end of dst.
func (r Region) AppendTo(dst []byte) ([]byte, error) {
	if r.Length == 0 {
		return dst, nil
	}
	start := len(dst)
	dst = append(dst, make([]byte, r.Length)...)
	return dst, r.Use(func(file File) error {
		if n, err := file.ReadAt(dst[start:], r.Position); int64(n) < r.Length {
			return err
		}
		return nil
	})
}
