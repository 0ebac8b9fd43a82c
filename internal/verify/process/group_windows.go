package process

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// CanFreeze says whether this system can suspend a group.
const CanFreeze = false

// systemGroup is a job object, whose processes end when its last handle is closed, as it is however the owner dies.
type systemGroup struct {
	id  uint32
	job windows.Handle
}

func newCmd(command Command) *exec.Cmd {
	if len(command.Args) > 0 {
		cmd := exec.Command(command.Args[0], command.Args[1:]...)
		cmd.SysProcAttr = &syscall.SysProcAttr{}
		return cmd
	}
	// cmd.exe has its own rules for quotes, so it is given the line as it was written.
	cmd := exec.Command("cmd.exe")
	cmd.SysProcAttr = &syscall.SysProcAttr{CmdLine: `cmd.exe /S /C "` + command.Shell + `"`}
	return cmd
}

func startGroup(first *exec.Cmd, _ *os.File) (*systemGroup, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot create a job object: %w", err)
	}
	first.SysProcAttr.CreationFlags = windows.CREATE_NEW_PROCESS_GROUP
	if err := first.Start(); err != nil {
		_ = windows.CloseHandle(job)
		return nil, err
	}
	group := &systemGroup{id: uint32(first.Process.Pid), job: job}
	if err := group.enrol(); err != nil {
		group.kill()
		_ = first.Process.Kill()
		_ = first.Wait()
		return nil, fmt.Errorf("cannot put the process in a job object: %w", err)
	}
	return group, nil
}

func (g *systemGroup) enrol() error {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, g.id)
	if err != nil {
		return err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	return windows.AssignProcessToJobObject(g.job, handle)
}

func (g *systemGroup) terminate() {
	_ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.id)
}

func (*systemGroup) freeze()      {}
func (*systemGroup) thaw()        {}
func (*systemGroup) firstExited() {}

func (g *systemGroup) kill() {
	_ = windows.TerminateJobObject(g.job, 1)
	_ = windows.CloseHandle(g.job)
}
