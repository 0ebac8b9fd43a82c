// Package hostile runs the real broker under a cap on its memory, and shows that it
// serves a good client while others misbehave. It needs Linux, where the cap is kept.
package hostile
