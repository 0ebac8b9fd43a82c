//go:build !linux

package host

import "github.com/weirmq/weir/internal/base/metrics"

func systemMemoryLimits() []int64 { return nil }

func collectUsage(*metrics.Scrape) {}
