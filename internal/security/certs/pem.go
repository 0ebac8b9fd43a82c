package certs

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/weirmq/weir/internal/base/textfile"
)

var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)([A-Za-z0-9+/=\s]*)(-----END [A-Z0-9 ]+-----)`)

func readPEM(data, keyData []byte) (found entries, err error) {
	text, textErr := textfile.Decode(data)
	keyText, keyErr := textfile.Decode(keyData)
	if err := cmp.Or(textErr, keyErr); err != nil {
		return found, fmt.Errorf("it is neither PKCS12 nor JKS, and as PEM it %w", err)
	}
	// Within a properties file PEM loses its line breaks, and within a variable they are escaped.
	text = strings.NewReplacer(`\n`, "\n", "\\\n", "\n").Replace(text + "\n" + keyText)
	text = pemBlock.ReplaceAllString(text, "\n$1\n$2\n$3\n")
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		switch {
		case block.Type == "CERTIFICATE", block.Type == "X509 CERTIFICATE":
			found.certificates = append(found.certificates, block.Bytes)
		case block.Headers["DEK-Info"] != "":
			return found, errors.New("its key is encrypted in OpenSSL's old way, which Java does not read either; 'openssl pkcs8 -topk8' writes it anew")
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			found.keys = append(found.keys, storedKey{encoded: block.Bytes, encrypted: block.Type == "ENCRYPTED PRIVATE KEY"})
		}
	}
	found.trusted = found.certificates
	for i := range found.keys {
		found.keys[i].chain = found.certificates
	}
	return found, nil
}
