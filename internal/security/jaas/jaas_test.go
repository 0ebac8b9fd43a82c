package jaas

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestParseFile(t *testing.T) {
	sections, err := ParseFile(`// a comment; with { signs
KafkaServer {
    a.PlainLoginModule required username="admin" /* password="old"
    */ password='it\'s; {"x"} // \101\t\\'
    user_ann=bare-word "user_b@c"="";
    a.ScramLoginModule Sufficient;
};
KafkaClient{a.ScramLoginModule required username = "ann";};`)
	want := map[string][]Module{
		"KafkaServer": {
			{"a.PlainLoginModule", map[string]string{"username": "admin", "password": "it's; {\"x\"} // A\t\\", "user_ann": "bare-word", "user_b@c": ""}},
			{"a.ScramLoginModule", map[string]string{}},
		},
		"KafkaClient": {{"a.ScramLoginModule", map[string]string{"username": "ann"}}},
	}
	if diff := cmp.Diff(want, sections); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestErrorsNameTheLineAndNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"S {\nM required password=\"secret\"\n};":  `line 3: expected NAME="VALUE", or ";"`,
		"S {\nM required password=\"secret;\n};":   "line 2: expected a closing quote",
		"S { M password=secret; };":                `line 1: expected "required"`,
		"S { M required password=my secret; };":    `line 1: expected "="`,
		"S { M required password=secret; }":        `line 1: expected ";"`,
		"S { M required password=secret;":          "line 1: expected a login module's class",
		"M required username=a password=secret;\n": `line 1: expected "{"`,
	} {
		_, err := ParseFile(text)
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestParseModules(t *testing.T) {
	modules, err := ParseModules(`M required username="ann" password="a=b";`)
	if diff := cmp.Diff([]Module{{"M", map[string]string{"username": "ann", "password": "a=b"}}}, modules); err != nil || diff != "" {
		t.Fatal(err, diff)
	}
}

func TestFileIn(t *testing.T) {
	for options, want := range map[string]string{
		"-Xmx1g": "",
		"-Xmx1g -Djava.security.auth.login.config=/etc/a.conf -Dx=y":                    "/etc/a.conf",
		"-Djava.security.auth.login.config=a -Djava.security.auth.login.config==file:b": "b",
		`"-Djava.security.auth.login.config=file:///c"`:                                 "/c",
	} {
		if got := FileIn(options); got != want {
			t.Errorf("%q gives %q, want %q", options, got, want)
		}
	}
}
