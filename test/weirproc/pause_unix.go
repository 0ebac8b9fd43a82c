//go:build unix

package weirproc

import "syscall"

// Pause sends SIGSTOP. The process's connections stay open, and silent.
func (s *Server) Pause() { s.signal(syscall.SIGSTOP) }

// Resume sends SIGCONT.
func (s *Server) Resume() { s.signal(syscall.SIGCONT) }

func (s *Server) signal(signal syscall.Signal) {
	if err := syscall.Kill(s.ProcessID(), signal); err != nil {
		s.t.Fatal(err)
	}
}
