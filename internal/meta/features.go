package meta

import "github.com/twmb/franz-go/pkg/kbin"

// FeatureLevel is what every node of the cluster can follow. It is 1 until a record has raised it.
func (im *Image) FeatureLevel() int { return max(int(im.featureLevel), 1) }

// RaiseFeatureLevel does nothing unless the level is above the present one.
func (d *Draft) RaiseFeatureLevel(level int) {
	if level > d.FeatureLevel() {
		d.write(Record{key(featureLevelRecord, ""), kbin.AppendInt32(newValue(), int32(level))})
	}
}
