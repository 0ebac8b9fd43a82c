package meta

import (
	"iter"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/weirmq/weir/internal/base/errcode"
)

// NodeState is how far a node is on its way out of the cluster.
type NodeState int8

// A node that is removed passes through these in order, and then its record goes.
const (
	Active   NodeState = 0
	Draining NodeState = 1 // its replicas are moving away
	Drained  NodeState = 2 // it has only the metadata left
)

// Node is a member of a cluster. It never changes.
type Node struct {
	ID int32 `json:"ID"`
	// Disk tells one data directory from another. Since is the serial at which the
	// node registered with it, and replicas from before were lost with an earlier one.
	Disk  int64     `json:"Disk"`
	Since int32     `json:"Since"`
	State NodeState `json:"State"`
	// Address is where other nodes reach it.
	Address   string     `json:"Address"`
	Rack      string     `json:"Rack"`
	Endpoints []Endpoint `json:"Endpoints"`
}

// Endpoint is where the clients of one listener reach a node.
type Endpoint struct {
	Listener string `json:"Listener"`
	Host     string `json:"Host"`
	Port     int32  `json:"Port"`
}

// roster is what a cluster records of itself. One node has none.
type roster struct {
	serial       int32 // the last that was given to a node or a placement
	nodesVersion int32 // the serial of the last change to who is a member
	forming      bool
	awaited      []int32 // the first nodes, until they have registered
}

// IsCluster tells whether the metadata is replicated.
func (im *Image) IsCluster() bool { return im.roster.serial > 0 }

// Forming tells whether a new cluster has yet to reach all of its first nodes, and which have not registered.
func (im *Image) Forming() (forming bool, awaited []int32) {
	return im.roster.forming, im.roster.awaited
}

// NodesVersion rises whenever a node joins, gets a new disk or leaves.
func (im *Image) NodesVersion() int32 { return im.roster.nodesVersion }

// Nodes lists the cluster's members by id. The caller must not change the slice.
func (im *Image) Nodes() []*Node { return im.nodes }

// ActiveNodes yields the nodes that may be given replicas.
func (im *Image) ActiveNodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, node := range im.nodes {
			if node.State == Active && !yield(node) {
				return
			}
		}
	}
}

// Node returns a member, or nil.
func (im *Image) Node(id int32) *Node {
	if i, found := im.findNode(id); found {
		return im.nodes[i]
	}
	return nil
}

func (im *Image) findNode(id int32) (int, bool) {
	return slices.BinarySearchFunc(im.nodes, id, func(node *Node, id int32) int { return int(node.ID) - int(id) })
}

func (d *Draft) changeRoster(change func(*roster)) {
	r := d.roster
	change(&r)
	value := kbin.AppendBool(kbin.AppendInt32(kbin.AppendInt32(newValue(), r.serial), r.nodesVersion), r.forming)
	d.write(Record{key(rosterRecord, ""), appendInt32s(value, r.awaited)})
}

func (d *Draft) nextSerial() int32 {
	d.changeRoster(func(r *roster) { r.serial++ })
	return d.roster.serial
}

// FoundCluster makes this node's metadata that of a cluster, whose first nodes are
// founder and others. What topics it has stay on founder alone.
func (d *Draft) FoundCluster(founder Node, others []int32) {
	d.changeRoster(func(r *roster) { r.forming, r.awaited = true, others })
	d.Register(founder)
	for _, topic := range slices.Collect(d.Topics()) {
		d.Place(topic.Name, slices.Repeat([][]int32{{founder.ID}}, int(topic.Partitions)))
		placed := *d.Topic(topic.Name)
		placed.Placements = slices.Clone(placed.Placements)
		for index := range topic.Partitions {
			placed.Placements[index].LastEpoch = d.LeaderEpoch(topic, index)
		}
		d.writeTopic(placed)
	}
}

// Register records a node's addresses, and its disk if that is new. It fills in Since and State.
func (d *Draft) Register(node Node) *Node {
	known := d.Node(node.ID)
	if known != nil {
		node.Since, node.State = known.Since, known.State
	}
	if known == nil || known.Disk != node.Disk {
		node.Since = d.nextSerial()
		d.changeRoster(func(r *roster) {
			r.nodesVersion = r.serial
			r.awaited = slices.DeleteFunc(slices.Clone(r.awaited), func(id int32) bool { return id == node.ID })
		})
	}
	if record := encodeNode(&node); known == nil || !slices.Equal(record.Value, encodeNode(known).Value) {
		d.write(record)
	}
	return d.Node(node.ID)
}

// FinishForming lets the nodes of a new cluster serve.
func (d *Draft) FinishForming() { d.changeRoster(func(r *roster) { r.forming = false }) }

// SetNodeState moves a member on its way out.
func (d *Draft) SetNodeState(id int32, state NodeState) error {
	known := d.Node(id)
	if known == nil {
		return errcode.New(kerr.BrokerIDNotRegistered, "the cluster has no node %d", id)
	}
	node := *known
	node.State = state
	d.write(encodeNode(&node))
	d.changeRoster(func(r *roster) { r.serial++; r.nodesVersion = r.serial })
	return nil
}

// ForgetNode removes the record of a node that holds nothing.
func (d *Draft) ForgetNode(id int32) { d.write(Record{Key: key(nodeRecord, strconv.Itoa(int(id)))}) }

func encodeNode(node *Node) Record {
	value := kbin.AppendInt8(kbin.AppendInt32(kbin.AppendInt64(newValue(), node.Disk), node.Since), int8(node.State))
	value = kbin.AppendCompactArrayLen(kbin.AppendCompactString(kbin.AppendCompactString(value, node.Address), node.Rack), len(node.Endpoints))
	for _, e := range node.Endpoints {
		value = kbin.AppendInt32(kbin.AppendCompactString(kbin.AppendCompactString(value, e.Listener), e.Host), e.Port)
	}
	return Record{key(nodeRecord, strconv.Itoa(int(node.ID))), value}
}

func (im *Image) setNode(name string, value *kbin.Reader) error {
	id, err := strconv.ParseInt(name, 10, 32)
	if err != nil {
		return errDamaged
	}
	i, found := im.findNode(int32(id))
	im.nodes = slices.Clone(im.nodes)
	if found {
		im.nodes = slices.Delete(im.nodes, i, i+1)
	}
	if value.Src == nil {
		return nil
	}
	node := &Node{ID: int32(id), Disk: value.Int64(), Since: value.Int32(), State: NodeState(value.Int8()), Address: value.CompactString(), Rack: value.CompactString()}
	for range value.CompactArrayLen() {
		node.Endpoints = append(node.Endpoints, Endpoint{value.CompactString(), value.CompactString(), value.Int32()})
	}
	im.nodes = slices.Insert(im.nodes, i, node)
	return nil
}

func readRoster(value *kbin.Reader) roster {
	return roster{serial: value.Int32(), nodesVersion: value.Int32(), forming: value.Bool(), awaited: readInt32s(value)}
}

func appendInt32s(value []byte, numbers []int32) []byte {
	value = kbin.AppendCompactArrayLen(value, len(numbers))
	for _, number := range numbers {
		value = kbin.AppendInt32(value, number)
	}
	return value
}

func readInt32s(value *kbin.Reader) (numbers []int32) {
	for range value.CompactArrayLen() {
		numbers = append(numbers, value.Int32())
	}
	return numbers
}
