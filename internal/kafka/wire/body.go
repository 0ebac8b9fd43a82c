package wire

import "github.com/twmb/franz-go/pkg/kmsg"

// Body encodes a response whose version is set, without a header. It copies the
// records in, and releases their regions.
func Body(response kmsg.Response) (body []byte, err error) {
	spliced, ok := response.(Spliced)
	if !ok {
		return response.AppendTo(nil), nil
	}
	f := Frame{flexible: response.IsFlexible()}
	spliced.Encode(&f)
	copied := 0
	for _, s := range f.splices {
		body, copied = append(body, f.Bytes[copied:s.at]...), s.at
		if err == nil {
			body, err = s.region.AppendTo(body)
		}
		s.region.Release()
	}
	return append(body, f.Bytes[copied:]...), err
}
