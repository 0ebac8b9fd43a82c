// Package conn serves Kafka's connections. It knows frames, login and memory, and hands each
// request to one [Handler]. What a request means, whether it is allowed, and any injected fault
// are the handler's business.
//
// server and listener admit connections. connection and reader are the two tasks of each. login,
// sasl and users establish who the client is. receiving and working bound memory. relay has
// what a handler needs that passes requests on to another server.
package conn
