package replica

import "fmt"

// quietLogger drops the library's commentary, which for a thousand groups would drown
// the log. What it finds broken still panics.
type quietLogger struct{}

func (quietLogger) Debug(...any)            {}
func (quietLogger) Debugf(string, ...any)   {}
func (quietLogger) Info(...any)             {}
func (quietLogger) Infof(string, ...any)    {}
func (quietLogger) Warning(...any)          {}
func (quietLogger) Warningf(string, ...any) {}
func (quietLogger) Error(...any)            {}
func (quietLogger) Errorf(string, ...any)   {}

func (l quietLogger) Fatal(v ...any)                 { l.Panic(v...) }
func (l quietLogger) Fatalf(format string, v ...any) { l.Panicf(format, v...) }
func (quietLogger) Panic(v ...any)                   { panic("raft: " + fmt.Sprint(v...)) }
func (l quietLogger) Panicf(format string, v ...any) { l.Panic(fmt.Sprintf(format, v...)) }
