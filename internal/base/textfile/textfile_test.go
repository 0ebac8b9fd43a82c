package textfile

import (
	"slices"
	"strings"
	"testing"
)

func TestDecodeGivesTheSameTextHoweverItWasSaved(t *testing.T) {
	for name, data := range map[string]string{
		"plain":     "é=1\nb\n",
		"utf-8 bom": "\xef\xbb\xbfé=1\nb\n",
		"crlf":      "é=1\r\nb\r\n",
		"cr":        "é=1\rb\r",
		"utf-16le":  "\xff\xfe\xe9\x00=\x001\x00\r\x00\n\x00b\x00\n\x00",
		"utf-16be":  "\xfe\xff\x00\xe9\x00=\x001\x00\n\x00b\x00\n",
	} {
		if got, err := Decode([]byte(data)); err != nil || got != "é=1\nb\n" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
	if _, err := Decode([]byte("a\x00=\x001\x00")); err == nil {
		t.Error("UTF-16 without a byte order mark was accepted")
	}
}

func TestParseProperties(t *testing.T) {
	text := "# caf\uFFFD \\\na=1 \n\n  b : x,\\\n   y\nc=${a}\\\\\na 2\nempty\n"
	want := []Property{{"a", "1", 2}, {"b", "x,y", 4}, {"c", `${a}\`, 6}, {"a", "2", 7}, {"empty", "", 8}}
	if got, err := ParseProperties(text); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestParsePropertiesNamesTheBadLine(t *testing.T) {
	for _, bad := range []string{`dir=C:\users`, "=value", "name=caf\uFFFD"} {
		if _, err := ParseProperties("a=1\n" + bad); err == nil || !strings.HasPrefix(err.Error(), "line 2: ") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}
