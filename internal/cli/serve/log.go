package serve

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (f *flags) logger(out io.Writer) (*slog.Logger, error) {
	level, known := logLevels[strings.ToLower(f.logLevel)]
	if !known {
		return nil, f.refuse("log-level", fmt.Errorf("must be debug, info, warn or error, not %q", f.logLevel))
	}
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(f.logFormat) {
	case "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, f.refuse("log-format", fmt.Errorf("must be text or json, not %q", f.logFormat))
}
