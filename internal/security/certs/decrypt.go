package certs

//nolint:gosec // The stores that people have were written with these, and are only read.
import (
	"bytes"
	"cmp"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rc4"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"slices"
	"unicode/utf16"
)

// maxIterations is Java's limit too.
const maxIterations = 5_000_000

var errWrongPassword = errors.New("the password is wrong, or the store is damaged")

// hashes is by the identifier of a digest, or of its HMAC.
var hashes = map[string]func() hash.Hash{
	"1.3.14.3.2.26": sha1.New, "1.2.840.113549.2.7": sha1.New,
	"2.16.840.1.101.3.4.2.4": sha256.New224, "1.2.840.113549.2.8": sha256.New224,
	"2.16.840.1.101.3.4.2.1": sha256.New, "1.2.840.113549.2.9": sha256.New,
	"2.16.840.1.101.3.4.2.2": sha512.New384, "1.2.840.113549.2.10": sha512.New384,
	"2.16.840.1.101.3.4.2.3": sha512.New, "1.2.840.113549.2.11": sha512.New,
	"2.16.840.1.101.3.4.2.5": sha512.New512_224, "1.2.840.113549.2.12": sha512.New512_224,
	"2.16.840.1.101.3.4.2.6": sha512.New512_256, "1.2.840.113549.2.13": sha512.New512_256,
}

// The schemes that derive their key in a way of their own.
const (
	oidPBES2     = "1.2.840.113549.1.5.13"
	oidPBKDF2    = "1.2.840.113549.1.5.12"
	oidMD5AndDES = "1.2.840.113549.1.5.3"
	oidJKSKey    = "1.3.6.1.4.1.42.2.17.1.1"
	oidJCEKSKey  = "1.3.6.1.4.1.42.2.19.1"
)

type blockCipher struct {
	keyBytes int
	make     func(key []byte) (cipher.Block, error)
}

func makeRC2(key []byte) (cipher.Block, error) { return newRC2(key), nil }

var (
	pbes2Ciphers = map[string]blockCipher{
		"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
		"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
		"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
		"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
	}
	pkcs12Ciphers = map[string]blockCipher{
		"1.2.840.113549.1.12.1.3": {24, des.NewTripleDESCipher},
		"1.2.840.113549.1.12.1.5": {16, makeRC2},
		"1.2.840.113549.1.12.1.6": {5, makeRC2},
	}
	rc4KeyBytes = map[string]int{"1.2.840.113549.1.12.1.1": 16, "1.2.840.113549.1.12.1.2": 5}
)

func errUnsupported(oid string) error {
	return fmt.Errorf("it uses the algorithm %q, which Weir lacks; 'keytool -importkeystore' writes the store anew", oid)
}

// decrypt undoes the password-based encryption that an AlgorithmIdentifier names.
func decrypt(algorithm element, password string, data []byte) ([]byte, error) {
	scheme, parameters := algorithm.at(0).oid(), algorithm.at(1)
	switch scheme {
	case oidPBES2:
		return decryptPBES2(parameters, password, data)
	case oidJKSKey:
		return decryptJKSKey(password, data)
	}
	salt := parameters.at(0).content()
	iterations, err := iterationsOf(parameters.at(1))
	if err != nil {
		return nil, err
	}
	switch chosen, isPKCS12 := pkcs12Ciphers[scheme]; {
	case isPKCS12:
		key := derivePKCS12(sha1.New, purposeKey, password, salt, iterations, chosen.keyBytes)
		return decryptCBC(chosen.make, key, derivePKCS12(sha1.New, purposeIV, password, salt, iterations, des.BlockSize), data)
	case rc4KeyBytes[scheme] > 0:
		return decryptRC4(derivePKCS12(sha1.New, purposeKey, password, salt, iterations, rc4KeyBytes[scheme]), data)
	case scheme == oidMD5AndDES:
		derived := repeatHash(md5.New, slices.Concat([]byte(password), salt), nil, iterations)
		return decryptCBC(des.NewCipher, derived[:des.BlockSize], derived[des.BlockSize:], data)
	case scheme == oidJCEKSKey:
		const keyBytes = 24
		half := len(salt) / 2
		derived := slices.Concat(repeatHash(md5.New, salt[:half], []byte(password), iterations), repeatHash(md5.New, salt[half:], []byte(password), iterations))
		return decryptCBC(des.NewTripleDESCipher, derived[:keyBytes], derived[keyBytes:], data)
	}
	return nil, errUnsupported(scheme)
}

func iterationsOf(count element) (int, error) {
	iterations := count.integer()
	if iterations < 0 || iterations > maxIterations {
		return 0, fmt.Errorf("it hashes its password %d times, and the limit is %d", iterations, maxIterations)
	}
	return max(int(iterations), 1), nil
}

func decryptPBES2(parameters element, password string, data []byte) ([]byte, error) {
	encryption := parameters.at(1)
	chosen, known := pbes2Ciphers[encryption.at(0).oid()]
	if !known {
		return nil, errUnsupported(encryption.at(0).oid())
	}
	key, err := derivePBKDF2(parameters.at(0), password, chosen.keyBytes)
	if err != nil {
		return nil, err
	}
	return decryptCBC(chosen.make, key, encryption.at(1).content(), data)
}

// derivePBKDF2 reads the parameters: a salt, a count, perhaps a length, and perhaps an HMAC other than SHA-1's.
func derivePBKDF2(algorithm element, password string, keyBytes int) ([]byte, error) {
	if algorithm.at(0).oid() != oidPBKDF2 {
		return nil, errUnsupported(algorithm.at(0).oid())
	}
	parameters := algorithm.at(1)
	iterations, err := iterationsOf(parameters.at(1))
	if err != nil {
		return nil, err
	}
	newHash := sha1.New
	if named := cmp.Or(parameters.at(2, 0).oid(), parameters.at(3, 0).oid()); named != "" {
		newHash = hashes[named]
		if newHash == nil {
			return nil, errUnsupported(named)
		}
	}
	return pbkdf2.Key(newHash, password, parameters.at(0).content(), iterations, keyBytes)
}

func decryptCBC(newBlock func([]byte) (cipher.Block, error), key, iv, data []byte) ([]byte, error) {
	block, err := newBlock(key)
	if err != nil {
		return nil, err
	}
	if size := block.BlockSize(); len(iv) != size || len(data) == 0 || len(data)%size != 0 {
		return nil, errMalformed
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	padding := plain[len(plain)-1]
	plain, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	if padding == 0 || !padded {
		return nil, errWrongPassword
	}
	return plain, nil
}

// decryptRC4 cannot tell a wrong password, as a stream has no padding.
func decryptRC4(key, data []byte) ([]byte, error) {
	stream, err := rc4.NewCipher(key) //nolint:gosec // only to read
	if err != nil {
		return nil, err
	}
	plain := make([]byte, len(data))
	stream.XORKeyStream(plain, data)
	return plain, nil
}

// decryptJKSKey reads a salt, the key under a stream of SHA-1 digests, and a digest of the key.
func decryptJKSKey(password string, data []byte) ([]byte, error) {
	if len(data) < 2*sha1.Size {
		return nil, errMalformed
	}
	secret := utf16Bytes(password)
	digest, key := data[:sha1.Size], slices.Clone(data[sha1.Size:len(data)-sha1.Size])
	for chunk := range slices.Chunk(key, sha1.Size) {
		digest = repeatHash(sha1.New, secret, digest, 1)
		subtle.XORBytes(chunk, chunk, digest)
	}
	if !bytes.HasSuffix(data, repeatHash(sha1.New, secret, key, 1)) {
		return nil, errWrongPassword
	}
	return key, nil
}

// repeatHash hashes data and the suffix, then that digest and the suffix, and so on.
func repeatHash(newHash func() hash.Hash, data, suffix []byte, times int) []byte {
	h := newHash()
	for range times {
		h.Reset()
		h.Write(data)
		h.Write(suffix)
		data = h.Sum(nil)
	}
	return data
}

func utf16Bytes(text string) (encoded []byte) {
	for _, unit := range utf16.Encode([]rune(text)) {
		encoded = binary.BigEndian.AppendUint16(encoded, unit)
	}
	return encoded
}

// What derivePKCS12 makes.
const (
	purposeKey byte = 1
	purposeIV  byte = 2
	purposeMAC byte = 3
)

// derivePKCS12 is the function of RFC 7292, appendix B.
func derivePKCS12(newHash func() hash.Hash, purpose byte, password string, salt []byte, iterations, size int) []byte {
	blockBytes := newHash().BlockSize()
	fillBlocks := func(pattern []byte) []byte {
		filled := make([]byte, (len(pattern)+blockBytes-1)/blockBytes*blockBytes)
		for i := range filled {
			filled[i] = pattern[i%len(pattern)]
		}
		return filled
	}
	input := slices.Concat(fillBlocks(salt), fillBlocks(utf16Bytes(password+"\x00")))
	var derived []byte
	for len(derived) < size {
		digest := repeatHash(newHash, slices.Concat(fillBlocks([]byte{purpose}), input), nil, iterations)
		derived = append(derived, digest...)
		// Each block of the input grows by the digest and one, as big numbers.
		addend := fillBlocks(digest)
		for block := range slices.Chunk(input, blockBytes) {
			carry := 1
			for i := blockBytes - 1; i >= 0; i-- {
				carry += int(block[i]) + int(addend[i])
				block[i] = byte(carry)
				carry >>= 8
			}
		}
	}
	return derived[:size]
}
