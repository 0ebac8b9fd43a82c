package errcode

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Carried is an error, or none, that keeps its code and its text through JSON.
type Carried struct{ Err error }

type carriedFields struct {
	Code int16  `json:"Code,omitempty"`
	Text string `json:"Text,omitempty"`
}

// MarshalJSON implements json.Marshaler.
func (c Carried) MarshalJSON() ([]byte, error) {
	var fields carriedFields
	if c.Err != nil {
		fields = carriedFields{Of(c.Err), *Message(c.Err)}
	}
	return json.Marshal(fields)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Carried) UnmarshalJSON(data []byte) error {
	var fields carriedFields
	err := json.Unmarshal(data, &fields)
	c.Err = nil
	if fields.Code != 0 {
		c.Err = New(kerr.TypedErrorForCode(fields.Code), "%s", fields.Text)
	}
	return err
}
