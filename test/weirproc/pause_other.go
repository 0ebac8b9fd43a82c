//go:build !unix

package weirproc

// Pause skips the test.
func (s *Server) Pause() { s.t.Skip("this system has no SIGSTOP") }

// Resume has nothing to undo.
func (*Server) Resume() {}
