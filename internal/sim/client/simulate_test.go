package client_test

import "testing"

func simulate(t *testing.T, test func(*stage)) { t.Skip() }
