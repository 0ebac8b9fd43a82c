package host

import (
	"runtime/debug"
	"slices"
	"testing"
	"testing/fstest"
	"time"
)

func TestACgroupsLimitIsFoundWhereverItIsSet(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  []int64
	}{
		"a container": {map[string]string{"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "512\n", "sys/fs/cgroup/memory.high": "max\n"}, []int64{512}},
		"a service in a limited slice": {map[string]string{
			"proc/self/cgroup": "0::/a.slice/weir.service\n",
			"sys/fs/cgroup/a.slice/weir.service/memory.high": "900\n",
			"sys/fs/cgroup/a.slice/memory.max":               "700\n",
			"sys/fs/cgroup/other.slice/memory.max":           "1\n",
		}, []int64{900, 700}},
		"a container under version 1": {map[string]string{
			"proc/self/cgroup": "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "256\n",
		}, []int64{256}},
		"no limit":  {map[string]string{"proc/self/cgroup": "0::/../..\n", "sys/fs/cgroup/memory.max": "max\n"}, nil},
		"no cgroup": {},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := cgroupMemoryLimits(root); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFittingTheCollectorKeepsALowerLimit(t *testing.T) {
	const aim = 90 << 20
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(aim))
	if FitCollector(); MemoryBytes() != aim/3*5 || debug.SetMemoryLimit(-1) != aim {
		t.Errorf("the memory is %d, and the collector aims at %d", MemoryBytes(), debug.SetMemoryLimit(-1))
	}
}

func TestTheHeapGrowsByWhatItCostsToScan(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		live, scanned uint64
		want          int
	}{{0, 0, 400}, {8 * mb, 4 * mb, 200}, {40 * mb, 4 * mb, 40}, {1000 * mb, 4 * mb, 25}, {60 * mb, 70 * mb, 100}, {1000 * mb, 1200 * mb, 30}} {
		if got := growthPercent(c.live, c.scanned); got != c.want {
			t.Errorf("%+v: %d%%", c, got)
		}
	}
}

func TestALargeHeapShrinksOnceAfterABurst(t *testing.T) {
	const mb = 1 << 20
	var watch burstWatch
	now := time.Now()
	for _, look := range []struct {
		what               string
		after              time.Duration
		allocated, scanned uint64
		want               bool
	}{
		{"a burst", 0, 500 * mb, 10 * mb, false},
		{"its end, in a small heap", burstLookInterval, 500 * mb, 10 * mb, false},
		{"another burst", burstLookInterval, 900 * mb, 200 * mb, false},
		{"its end", burstLookInterval, 900 * mb, 200 * mb, true},
		{"a burst just after", burstLookInterval, 1200 * mb, 200 * mb, false},
		{"its end, too soon", burstLookInterval, 1200 * mb, 200 * mb, false},
		{"a minute later", time.Minute, 1200 * mb, 200 * mb, true},
		{"an idle hour", time.Hour, 1200 * mb, 200 * mb, false},
	} {
		now = now.Add(look.after)
		if got := watch.isTimeToShrink(now, look.allocated, look.scanned); got != look.want {
			t.Errorf("%s: got %v", look.what, got)
		}
	}
}
