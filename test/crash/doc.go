// Package crash tests that the real `weir serve` process keeps what it
// acknowledged: through kill -9, SIGTERM, torn and damaged files, and a full disk.
package crash
