package certs

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
)

// rc2 decrypts as RFC 2268 says. Java 8 and OpenSSL 1 hide a PKCS12 store's certificates with it, and Go does not export it.
type rc2 [64]uint16

const rc2BlockBytes = 8

// rc2Permutation is the RFC's PITABLE.
var rc2Permutation, _ = hex.DecodeString("" +
	"d978f9c419ddb5ed28e9fd794aa0d89dc67e37832b76538e624c6488448bfba2179a59f587b34f1361456d8d09817d32bd8f40eb86b77b0bf09521225c6b4e82" +
	"54d66593ce60b21c7356c014a78cf1dc1275ca1f3bbee4d1423dd430a33cb6266fbf0eda4669075727f21d9bbc944303f811c7f690ef3ee706c3d52fc8661ed7" +
	"08e8eade8052eef784aa72ac354d6a2a961ad2715a1549744b9fd05e0418a4ecc2e0416e0f51cbcc2491af50a1f47039997c3a8523b8b47afc02365b25559731" +
	"2d5dfa98e38a92ae05df2910676cbac9d300e6cfe19ea82c6316013f58e289a90d38341bab33ffb0bb480c5fb9b1cd2ec5f3db47e5a59c770aa62068fe7fc1ad")

// newRC2 takes every bit of the key as effective.
func newRC2(key []byte) *rc2 {
	var expanded [128]byte
	size := copy(expanded[:], key)
	for i := size; i < len(expanded); i++ {
		expanded[i] = rc2Permutation[expanded[i-1]+expanded[i-size]]
	}
	last := len(expanded) - size
	expanded[last] = rc2Permutation[expanded[last]]
	for i := last - 1; i >= 0; i-- {
		expanded[i] = rc2Permutation[expanded[i+1]^expanded[i+size]]
	}
	var schedule rc2
	for i := range schedule {
		schedule[i] = binary.LittleEndian.Uint16(expanded[2*i:])
	}
	return &schedule
}

func (*rc2) BlockSize() int { return rc2BlockBytes }

func (*rc2) Encrypt(_, _ []byte) { panic("certs: RC2 is only for reading") }

func (k *rc2) Decrypt(dst, src []byte) {
	var words [4]uint16
	for i := range words {
		words[i] = binary.LittleEndian.Uint16(src[2*i:])
	}
	before := func(i, steps int) uint16 { return words[(i+len(words)-steps)%len(words)] }
	rotations := [4]int{1, 2, 3, 5}
	for round := 15; round >= 0; round-- {
		for i := 3; i >= 0; i-- {
			mixed := k[4*round+i] + before(i, 1)&before(i, 2) + ^before(i, 1)&before(i, 3)
			words[i] = bits.RotateLeft16(words[i], -rotations[i]) - mixed
		}
		if round == 11 || round == 5 {
			for i := 3; i >= 0; i-- {
				words[i] -= k[before(i, 1)&63]
			}
		}
	}
	for i, word := range words {
		binary.LittleEndian.PutUint16(dst[2*i:], word)
	}
}
