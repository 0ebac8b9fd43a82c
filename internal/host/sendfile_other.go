//go:build !linux && !darwin

package host

import (
	"github.com/weirmq/weir/internal/sched"
	"github.com/weirmq/weir/internal/sys"
)

func (c conn) SendFile(t *sched.Task, source sys.File, position, length int64) error {
	return sys.CopyFile(t, c, source, position, length)
}
