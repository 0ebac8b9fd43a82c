package wire

import "time"

// Duration converts a field that counts milliseconds, such as a timeout.
func Duration(millis int32) time.Duration { return time.Duration(millis) * time.Millisecond }
