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
	text := "# caf\uFFFD \\\na=1 \n\n  b : x,\\\n   y\nc=${a}\\\\\na 2 \nempty\n# b=old\nd\\ e=4\\"
	want := []Property{{"d e", "4", 0}, {"b", "x,y", 4}, {"c", `${a}\`, 6}, {"a", "2", 7}, {"empty", "", 8}}
	if got, err := ParseProperties(text); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestParsePropertiesNamesTheBadLineAndDoesNotQuoteIt(t *testing.T) {
	for bad, want := range map[string]string{
		`secret=C:\users`:      "line 4: expected KEY=VALUE",
		"na\\\n  me=secret":    "line 4: a key is continued",
		"=secret":              "line 4: expected KEY=VALUE",
		"name=secret\uFFFD":    "line 4: holds bytes that are not UTF-8",
		"secret\uFFFD=1":       "line 4: holds bytes that are not UTF-8",
		"secret\\ \uFFFD=name": "(line unknown): holds bytes that are not UTF-8",
	} {
		_, err := ParseProperties("a=1,\\\n 2\n# A comment.\n" + bad + "\nz=1\n")
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want %s", bad, err, want)
		}
	}
}
