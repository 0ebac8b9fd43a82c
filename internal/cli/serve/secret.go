package serve

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/weirmq/weir/internal/cli/command"
)

// secretVariable has no flag, since other programs can read a command line.
const secretVariable = "WEIR_CLUSTER_SECRET"

// clusterSecret drops the space around the secret, so that a file and a variable give the same.
func (f *flags) clusterSecret() (string, error) {
	if f.clusterSecretFile == "" {
		return strings.TrimSpace(os.Getenv(secretVariable)), nil
	}
	text, err := command.ReadText(f.clusterSecretFile)
	if err != nil {
		return "", fmt.Errorf("cannot read the cluster secret: %w", err)
	}
	secret := strings.TrimSpace(text)
	if secret == "" || strings.ContainsRune(secret, utf8.RuneError) {
		return "", fmt.Errorf("%s must hold the cluster secret as text; make one with 'openssl rand -hex 32'", f.clusterSecretFile)
	}
	return secret, nil
}
