//go:build !linux && !darwin

package host

import (
	"github.com/weirmq/weir/internal/base/sched"
	"github.com/weirmq/weir/internal/base/sys"
)

func (c conn) SendFile(t *sched.Task, source sys.File, position, length int64) error {
	return sys.CopyFile(t, c, source, position, length)
}
