//go:build !linux

package host

import "github.com/weirmq/weir/internal/metrics"

func systemMemoryLimits() []int64 { return nil }

func collectUsage(*metrics.Scrape) {}
