package proxy

import (
	"strings"
	"sync/atomic"
)

// login follows a client's SASL exchange with its broker, only far enough to tell when that has succeeded.
type login struct {
	isDone atomic.Bool
	// stepsLeft counts the tokens that the broker has yet to accept.
	stepsLeft atomic.Int32
	isBearer  atomic.Bool
}

// tokensOf is how many a client sends under a mechanism.
func tokensOf(mechanism string) int32 {
	if strings.HasPrefix(mechanism, "SCRAM-") {
		return 2
	}
	return 1
}

// begin comes at a handshake. One that renews a session leaves the client logged in.
func (l *login) begin(mechanism string) {
	l.stepsLeft.Store(tokensOf(mechanism))
	l.isBearer.Store(mechanism == "OAUTHBEARER")
}

// step takes the broker's answer to a token, which had no error code. OAUTHBEARER puts its refusal in the answer itself.
func (l *login) step(answer []byte) {
	isRefusal := l.isBearer.Load() && len(answer) > 0
	if l.stepsLeft.Add(-1) == 0 && !isRefusal {
		l.isDone.Store(true)
	}
}
