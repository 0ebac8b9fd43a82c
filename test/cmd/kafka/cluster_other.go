//go:build !linux

package main

import (
	"context"
	"errors"
)

func runAgainstCluster(context.Context, int, []string, []string) error {
	return errors.New("a cluster of several nodes needs Linux")
}
