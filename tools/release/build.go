package main

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const mainPackage = "./cmd/weir"

type target struct{ system, architecture string }

type binary struct {
	content     []byte
	version     string
	committedAt time.Time
}

// runGo overrides the settings by which one builder's binary would differ from another's.
func (to target) runGo(ctx context.Context, arguments ...string) (string, error) {
	command := exec.CommandContext(ctx, "go", arguments...)
	command.Env = append(os.Environ(), "GOOS="+to.system, "GOARCH="+to.architecture,
		"CGO_ENABLED=0", "GOAMD64=v1", "GOARM64=v8.0", "GOFIPS140=off", "GOWORK=off", "GOFLAGS=-mod=readonly")
	command.Stderr = os.Stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", arguments[0], err)
	}
	return strings.TrimSpace(string(output)), nil
}

// build reads the version out of the binary, so an archive's name cannot disagree with `weir --version`.
func (to target) build(ctx context.Context) (built binary, err error) {
	scratch, err := os.MkdirTemp("", "weir-release")
	if err != nil {
		return built, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "weir")
	if _, err := to.runGo(ctx, "build", "-trimpath", "-buildvcs=true", "-ldflags=-s", "-o", path, mainPackage); err != nil {
		return built, err
	}
	built.content, err = os.ReadFile(path)
	if err != nil {
		return built, err
	}
	info, err := buildinfo.Read(bytes.NewReader(built.content))
	if err != nil {
		return built, err
	}
	built.version = info.Main.Version
	for _, setting := range info.Settings {
		if setting.Key == "vcs.time" {
			built.committedAt, err = time.Parse(time.RFC3339, setting.Value)
			return built, err
		}
	}
	return built, errors.New("the version comes from git, and Go found no commit here; build in a clone made by `git clone`")
}
