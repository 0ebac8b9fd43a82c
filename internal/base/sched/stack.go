package sched

// reservedStackBytes makes the runtime give a stack of 16 KiB, the largest that it keeps at hand.
const reservedStackBytes = 12 << 10

// ReserveStack is for the start of a task that is short, frequent and makes deep calls.
// Growing a stack costs time for each frame on it, so this grows it while it has few.
//
//go:noinline
func ReserveStack() {
	var room [reservedStackBytes]byte
	keep(&room)
}

//go:noinline
func keep(*[reservedStackBytes]byte) {}
