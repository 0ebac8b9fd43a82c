#!/bin/sh
# Writes the stores in this directory, with keytool and OpenSSL 3. Their keys guard nothing.
set -eu
cd "$(dirname "$0")"
rm -f ./*.p12 ./*.jks ./*.jceks ./*.pem
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
pass=store-secret
keytool() { command keytool -J-XX:TieredStopAtLevel=1 -J-Dfile.encoding=UTF-8 "$@" -noprompt 2>"$work/log" || { cat "$work/log"; exit 1; }; }
convert() { # DESTINATION TYPE, and more options
	destination=$1 type=$2
	shift 2
	keytool -importkeystore -srckeystore "$work/both.jks" -srcstorepass $pass -destkeystore "$destination" -deststoretype "$type" "$@"
}

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout "$work/ca.key" -out ca.pem -subj /CN=authority -days 36500
issue() { # NAME, and the options for its key
	name=$1
	shift
	openssl req -x509 "$@" -nodes -keyout "$work/$name.key" -out "$work/$name.crt" -subj "/CN=$name" -days 36500 -CA ca.pem -CAkey "$work/ca.key" \
		-addext basicConstraints=CA:FALSE -addext "subjectAltName=DNS:$name.test,DNS:localhost"
	openssl pkcs12 -export -inkey "$work/$name.key" -in "$work/$name.crt" -certfile ca.pem -name "$name" -passout pass:$pass -out "$work/$name.p12"
}
issue leaf -newkey rsa:2048
issue second -newkey ec -pkeyopt ec_paramgen_curve:P-256

# What the usual recipe leaves: the authority as a trusted entry, beside the key with its chain.
keytool -importcert -alias caroot -file ca.pem -keystore "$work/both.jks" -storetype JKS -storepass $pass
keytool -importkeystore -srckeystore "$work/leaf.p12" -srcstorepass $pass -destkeystore "$work/both.jks" -deststorepass $pass
cp "$work/both.jks" both.jks
convert authority-first.p12 PKCS12 -deststorepass $pass
convert java8.p12 PKCS12 -deststorepass $pass -J-Dkeystore.pkcs12.legacy
convert both.jceks JCEKS -deststorepass $pass
convert key-password.jks JKS -deststorepass 'pässwörd-密' -srcalias leaf -destkeypass key-secret
cp authority-first.p12 two-keys.p12
keytool -importkeystore -srckeystore "$work/second.p12" -srcstorepass $pass -destkeystore two-keys.p12 -deststorepass $pass
keytool -genseckey -alias aes -keyalg AES -keysize 128 -keystore two-keys.p12 -storepass $pass
keytool -importcert -alias caroot -file ca.pem -keystore trust.p12 -storepass $pass
keytool -importcert -alias caroot -file ca.pem -keystore trust-open.p12 -storepass $pass \
	-J-Dkeystore.pkcs12.certProtectionAlgorithm=NONE -J-Dkeystore.pkcs12.macAlgorithm=NONE
for cipher in RC4_128:rc4 RC4_40:rc4-40; do
	convert "${cipher#*:}.p12" PKCS12 -deststorepass $pass \
		-J-Dkeystore.pkcs12.keyProtectionAlgorithm="PBEWithSHA1And${cipher%:*}" -J-Dkeystore.pkcs12.certProtectionAlgorithm="PBEWithSHA1And${cipher%:*}"
done
cp both.jceks secret-keys.jceks
for alias in a m z; do
	keytool -genseckey -alias $alias -keyalg AES -keysize 128 -keystore secret-keys.jceks -storetype JCEKS -storepass $pass -keypass $pass
done
for algorithm in DSA RSASSA-PSS Ed448; do
	keytool -genkeypair -alias own -keyalg $algorithm -dname "CN=$algorithm" -ext bc=ca:true -validity 36500 -keystore $algorithm.p12 -storepass $pass
done
with_leaf_key() { openssl pkcs12 -export -inkey "$work/leaf.key" -in "$work/other.crt" -passout pass:$pass -out "$1"; }
openssl req -new -key "$work/leaf.key" -subj /CN=leaf -out "$work/leaf.csr"
keytool -gencert -alias own -keystore RSASSA-PSS.p12 -storepass $pass -infile "$work/leaf.csr" -outfile "$work/other.crt" -rfc -validity 36500 -ext san=dns:leaf.test
with_leaf_key signed-by-pss.p12
echo subjectAltName=DNS:leaf.test >"$work/extensions"
openssl x509 -req -in "$work/leaf.csr" -extfile "$work/extensions" -CA ca.pem -CAkey "$work/ca.key" -set_serial -5 -days 36500 -out "$work/other.crt"
with_leaf_key negative-serial.p12

cp "$work/leaf.p12" openssl.p12
openssl pkcs12 -export -inkey "$work/leaf.key" -in "$work/leaf.crt" -certfile ca.pem -passout pass: -out empty-password.p12
openssl pkcs12 -export -inkey "$work/leaf.key" -in "$work/leaf.crt" -certfile ca.pem -passout pass:$pass -keypbe NONE -certpbe NONE -macalg sha512 -out plain.p12
openssl pkcs12 -export -nokeys -in ca.pem -passout pass:$pass -out trust-openssl.p12
encrypt() { openssl pkcs8 -topk8 -in "$work/leaf.key" -passout pass:key-secret -provider default -provider legacy "$@"; cat "$work/leaf.crt" ca.pem; }
encrypt >encrypted-aes.pem
encrypt -v1 PBE-SHA1-3DES >encrypted-3des.pem
encrypt -v1 PBE-MD5-DES >encrypted-des.pem
cat ca.pem "$work/leaf.crt" "$work/leaf.key" >authority-first.pem
cat "$work/second.crt" ca.pem "$work/leaf.key" >mismatch.pem
