package memfs

import "slices"

const chunkBytes = 64 << 10

// content is a file's bytes, in chunks so that growth copies one chunk at most.
// Whatever lies past the end of a chunk, or of all chunks, reads as zeros.
type content struct {
	size   int64
	chunks [][]byte
}

func (c *content) readAt(p []byte, position int64) int {
	p = p[:max(0, min(int64(len(p)), c.size-position))]
	for rest := p; len(rest) > 0; {
		index, within := int(position/chunkBytes), int(position%chunkBytes)
		part := rest[:min(len(rest), chunkBytes-within)]
		copied := 0
		if index < len(c.chunks) && within < len(c.chunks[index]) {
			copied = copy(part, c.chunks[index][within:])
		}
		clear(part[copied:])
		rest, position = rest[len(part):], position+int64(len(part))
	}
	return len(p)
}

func (c *content) writeAt(p []byte, position int64) {
	for len(p) > 0 {
		index, within := int(position/chunkBytes), int(position%chunkBytes)
		part := p[:min(len(p), chunkBytes-within)]
		for len(c.chunks) <= index {
			c.chunks = append(c.chunks, nil)
		}
		chunk, end := c.chunks[index], within+len(part)
		if end > cap(chunk) {
			room := chunkBytes
			if index == 0 { // most files stay small
				room = min(2*end, chunkBytes)
			}
			chunk = append(make([]byte, 0, room), chunk...)
		}
		if within > len(chunk) {
			clear(chunk[len(chunk):within])
		}
		chunk = chunk[:max(len(chunk), end)]
		copy(chunk[within:], part)
		c.chunks[index] = chunk
		p, position = p[len(part):], position+int64(len(part))
		c.size = max(c.size, position)
	}
}

func (c *content) truncate(size int64) {
	c.size = size
	if index := int(size / chunkBytes); index < len(c.chunks) {
		clear(c.chunks[index+1:])
		c.chunks = c.chunks[:index+1]
		c.chunks[index] = c.chunks[index][:min(len(c.chunks[index]), int(size%chunkBytes))]
	}
}

func (c *content) clone() content {
	copied := content{size: c.size, chunks: make([][]byte, len(c.chunks))}
	for i, chunk := range c.chunks {
		copied.chunks[i] = slices.Clone(chunk)
	}
	return copied
}

// edit is a write of data at position, or a truncation to it.
type edit struct {
	position int64
	data     []byte
	truncate bool
}

func (c *content) apply(e edit) {
	if e.truncate {
		c.truncate(e.position)
	} else {
		c.writeAt(e.data, e.position)
	}
}
