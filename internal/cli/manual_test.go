package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/weirmq/weir/internal/cli/command"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```|^    ([^\n]*)")
	codeSpan  = regexp.MustCompile("`([^`\n]+)`")
	shellWord = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	longFlag  = regexp.MustCompile(`(?:^|[ \[])--([a-zA-Z][\w.-]*)`)
	link      = regexp.MustCompile(`\]\(([^):]+)\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)`)
)

// readAll returns the text of each file that a pattern, relative to the repository's root, matches.
func readAll(t *testing.T, patterns ...string) map[string]string {
	t.Helper()
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, err := filepath.Glob(filepath.Join("..", "..", pattern))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = strings.ReplaceAll(string(text), "\r\n", "\n")
		}
	}
	if len(texts) < len(patterns) {
		t.Fatalf("%s match only %d files", patterns, len(texts))
	}
	return texts
}

func manual(t *testing.T) map[string]string {
	t.Helper()
	return readAll(t, "README.md", "docs/*.md", "examples/README.md")
}

func TestTheManualsLinksResolve(t *testing.T) {
	pages := manual(t)
	anchors := map[string]bool{}
	for path, page := range pages {
		for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			anchor := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(title[1]), "")
			anchors[path+"#"+strings.ReplaceAll(anchor, " ", "-")] = true
		}
	}
	for path, page := range pages {
		for _, match := range link.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := path
			if file != "" {
				target = filepath.Join(filepath.Dir(path), file)
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s links to %s, which does not exist", path, match[1])
			}
		}
	}
}

// TestTheManualsCommandsExist parses each line of a code block whole. A command within a sentence or a table may have
// placeholders, so only its name and its flags' names are checked.
func TestTheManualsCommandsExist(t *testing.T) {
	var makefiles string
	for _, text := range readAll(t, "Makefile", "*.mk", "*/*.mk", "*/*/*.mk") {
		makefiles += "\n" + text
	}
	for path, page := range manual(t) {
		for _, words := range commandsIn(page, "make", shellLines, spans) {
			if len(words) > 0 && !strings.Contains(makefiles, "\n"+words[0]+":") {
				t.Errorf("%s: make has no target %s", path, words[0])
			}
		}
		for _, words := range commandsIn(page, "weir", shellLines) {
			if err := parseWhole(words); err != nil {
				t.Errorf("%s: weir %s: %v", path, strings.Join(words, " "), err)
			}
		}
		for _, words := range commandsIn(page, "weir", spans) {
			if err := checkNames(words); err != nil {
				t.Errorf("%s: weir %s: %v", path, strings.Join(words, " "), err)
			}
		}
	}
}

func TestACommandThatDoesNotExistIsFound(t *testing.T) {
	page := "Use `weir topics --lst`, `weir sim walk` or `weir topics --list [--json]`.\n\n" +
		"```sh\necho a | ./weir produce \\\n  --topik t > out\nweir topics --list extra\nweir topics --list # all\n```\n"
	var refused []bool
	for _, words := range commandsIn(page, "weir", spans) {
		refused = append(refused, checkNames(words) != nil)
	}
	for _, words := range commandsIn(page, "weir", shellLines) {
		refused = append(refused, parseWhole(words) != nil)
	}
	if want := []bool{true, true, false, true, true, false}; !slices.Equal(refused, want) {
		t.Errorf("refused %v, want %v", refused, want)
	}
}

func shellLines(page string) (lines []string) {
	for _, block := range codeBlock.FindAllStringSubmatch(strings.ReplaceAll(page, "\\\n", ""), -1) {
		if block[1] == "sh" || block[3] != "" {
			lines = append(lines, strings.Split(block[2]+block[3], "\n")...)
		}
	}
	return lines
}

func spans(page string) (lines []string) {
	for _, span := range codeSpan.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		if !strings.HasPrefix(span[1], "weir ready ") { // that is output
			lines = append(lines, span[1])
		}
	}
	return lines
}

// commandsIn returns the arguments of each call of program, alone or in a pipeline, in the lines that the finders give.
func commandsIn(page, program string, finders ...func(page string) []string) (calls [][]string) {
	for _, find := range finders {
		for _, line := range find(page) {
			line, _, _ = strings.Cut(line, " # ")
			for stage := range strings.SplitSeq(line, " | ") {
				words := shellWord.FindAllString(stage, -1)
				for len(words) > 0 && strings.Contains(words[0], "=") {
					words = words[1:]
				}
				if end := slices.IndexFunc(words, func(word string) bool { return word == "<" || word == ">" || word == "&" || word == "&&" }); end >= 0 {
					words = words[:end]
				}
				if len(words) > 1 && strings.TrimPrefix(words[0], "./") == program {
					calls = append(calls, words[1:])
				}
			}
		}
	}
	return calls
}

func parseWhole(words []string) error {
	root := newRoot()
	prepare(root, new(bool))
	line := translate(root, words)
	if len(line.Stray) > 0 {
		return fmt.Errorf("%q belong to no flag", line.Stray)
	}
	found, rest, err := root.Find(line.Arguments)
	if err != nil {
		return err
	}
	found.InitDefaultVersionFlag()
	return command.FirstError(checkNames(words), found.ParseFlags(rest), found.ValidateArgs(found.Flags().Args()))
}

func checkNames(words []string) error {
	root := newRoot()
	prepare(root, new(bool))
	found, rest, err := root.Find(words)
	if err != nil {
		return err
	}
	if found.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z]`).MatchString(rest[0]) {
		return requireSubcommand(found, rest)
	}
	found.InitDefaultHelpFlag()
	found.InitDefaultVersionFlag()
	ownWords, _, _ := strings.Cut(strings.Join(rest, " "), " -- ") // the rest is another program's
	for _, name := range longFlag.FindAllStringSubmatch(ownWords, -1) {
		if found.Flag(name[1]) == nil {
			return command.Usagef("there is no flag --%s", name[1])
		}
	}
	return nil
}
