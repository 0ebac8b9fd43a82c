package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirmq/weir/internal/base/textfile"
	"github.com/weirmq/weir/internal/config"
	"github.com/weirmq/weir/internal/storage/datadir"
)

// ownDataDir is within the volume of Weir's image.
const ownDataDir = "/var/lib/weir/data"

// imageDataDirs has the other images' data directories, each with the paths at which people mount a volume for it.
var imageDataDirs = []struct {
	path   string
	mounts []string
}{
	{"/var/lib/kafka/data", []string{"/var/lib/kafka/data", "/var/lib/kafka"}},
	{"/bitnami/kafka/data", []string{"/bitnami/kafka/data", "/bitnami/kafka", "/bitnami"}},
	{"/tmp/kraft-combined-logs", []string{"/tmp/kraft-combined-logs"}},
	{"/tmp/kafka-logs", []string{"/tmp/kafka-logs"}},
}

// imageConfigDirs is where people mount a server.properties: first the place that Apache's image has for it, and then
// over the images' own. Weir's image has none, so a file there is the user's.
var imageConfigDirs = []string{
	"mnt/shared/config", "etc/kafka/docker", "etc/kafka", "etc/kafka/kraft", "opt/kafka/config", "opt/kafka/config/kraft",
	bitnamiOwnConfigDir, bitnamiOwnConfigDir + "/kraft",
}

// mountedProperties returns the server.properties that was mounted for one of the images, or "".
func (r *reader) mountedProperties(bitnamiConfigDir string) string {
	var places []string
	if bitnamiConfigDir != "" {
		places = append(places, filepath.Join(bitnamiConfigDir, "server.properties"))
	}
	if r.inImage {
		for _, directory := range imageConfigDirs {
			places = append(places, filepath.Join(r.root, directory, "server.properties"))
		}
	}
	return firstThatExists(places...)
}

// readContainer gives the defaults of Weir's image. They are weaker than a file, which variables in the image could not be.
func (r *reader) readContainer() {
	if !r.inImage {
		return
	}
	const origin = "the image's default"
	r.defaults = append(r.defaults,
		config.Assignment{Name: config.DefaultListenHost.Name(), Value: "0.0.0.0", Origin: origin},
		config.Assignment{Name: "log.dir", Value: filepath.Join(r.root, r.dataDirOnVolume()), Origin: origin},
	)
	// Data in the image's own volume is never left behind for a directory that a file names.
	if own := filepath.Join(r.root, ownDataDir); firstThatExists(filepath.Join(own, datadir.FormatFile)) != "" {
		r.file = append(r.file, config.Assignment{Name: "log.dirs", Value: own, Origin: origin})
	}
}

// dataDirOnVolume keeps the data where a compose file that was written for another image has put its volume.
func (r *reader) dataDirOnVolume() string {
	const mountPointField = 4
	table, _ := textfile.ReadFile(os.Open, filepath.Join(r.root, "proc/self/mountinfo"), maxFileMiB) // without it, no mount is known
	var mountPoints []string
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > mountPointField {
			mountPoints = append(mountPoints, fields[mountPointField])
		}
	}
	for _, directory := range imageDataDirs {
		if slices.ContainsFunc(directory.mounts, func(mount string) bool { return slices.Contains(mountPoints, mount) }) {
			return directory.path
		}
	}
	return ownDataDir
}
