package host

// MaxDescriptors is 0, as Windows sets no such limit.
func MaxDescriptors() int { return 0 }
