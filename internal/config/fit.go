package config

import "fmt"

// CapDefault returns v with a broker setting at no more than most, unless the setting is given.
func CapDefault[T int | int64](v Values, s Setting[T], most T) Values {
	if s.IsSet(v) || s.Get(v) <= most {
		return v
	}
	node := v.layers()
	return Values{node: resolve(node.static.With(Broker, s.Name(), fmt.Sprint(most)), node.cluster, node.broker)}
}
