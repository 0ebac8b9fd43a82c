package event

// Transactor is one epoch of the producer that holds a transactional id.
type Transactor struct {
	TransactionalID string `json:"TransactionalID"`
	ProducerID      int64  `json:"ProducerID"`
	Epoch           int16  `json:"Epoch"`
}

// ProducerInitialized is a transactional id given to a producer, which fences
// every earlier holder.
type ProducerInitialized struct {
	Transactor
	TimeoutMillis int32
}

// TransactionEnrolled is an addition of partitions to a transaction.
type TransactionEnrolled struct {
	Transactor
	Partitions []Partition
	// Began marks the addition that opened the transaction.
	Began bool
}

// Decider says who ended a transaction.
type Decider string

// Only its producer can commit a transaction; the others abort it.
const (
	DecidedByProducer  Decider = "producer"
	DecidedBySuccessor Decider = "successor" // InitProducerId for the same transactional id
	DecidedByTimeout   Decider = "timeout"
	DecidedByRecovery  Decider = "recovery" // the coordinator's log had lost writes
	DecidedByFault     Decider = "fault"    // injected
)

// TransactionDecided is the durable decision to commit or abort. Epoch is the one
// under which the transaction wrote.
type TransactionDecided struct {
	Transactor
	Partitions []Partition `json:"Partitions"`
	Commit     bool        `json:"Commit"`
	By         Decider     `json:"By"`
}

// TransactionCompleted follows the decision once every partition has its marker.
// Epoch is that of the markers.
type TransactionCompleted struct {
	Transactor
	Commit bool
}

// TransactionalIDExpired is an idle transactional id being forgotten.
type TransactionalIDExpired struct{ Transactor }

func (ProducerInitialized) Kind() string    { return "producer-initialized" }
func (TransactionEnrolled) Kind() string    { return "transaction-enrolled" }
func (TransactionDecided) Kind() string     { return "transaction-decided" }
func (TransactionCompleted) Kind() string   { return "transaction-completed" }
func (TransactionalIDExpired) Kind() string { return "transactional-id-expired" }
