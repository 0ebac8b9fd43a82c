package isoduration

import (
	"strings"
	"testing"
	"time"
)

func TestWhatJavaReadsIsRead(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"PT15M": 15 * time.Minute, "p1dt12h": 36 * time.Hour, "+P2D": 48 * time.Hour, "PT0S": 0, "PT1,5S": 1500 * time.Millisecond,
		"P2DT3H4M5.5S": 51*time.Hour + 4*time.Minute + 5500*time.Millisecond,
	} {
		if got, ok := Parse(text); !ok || got != want {
			t.Errorf("%s is %v, %t; want %v", text, got, ok, want)
		}
	}
}

func TestWhatKafkaRefusesIsRefused(t *testing.T) {
	for _, text := range []string{"", "P", "PT", "P1DT", "-PT1H", "PT-1H", "P1W", "P5M", "P1Y", "PT1.5H", "PT1S1M", "1h", "PT1H\n"} {
		if got, ok := Parse(text); ok {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func TestAHugeDurationDoesNotOverflow(t *testing.T) {
	const twoCenturies = 200 * 365 * 24 * time.Hour
	text := strings.ReplaceAll("PnDTnHnMnS", "n", strings.Repeat("9", 400))
	if got, ok := Parse(text); !ok || got < twoCenturies {
		t.Errorf("it is %v, %t", got, ok)
	}
}
