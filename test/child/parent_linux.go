package child

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers a test that panics or times out, and so runs no cleanup.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
