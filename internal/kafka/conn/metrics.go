package conn

import (
	"math"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weirmq/weir/internal/base/metrics"
	"github.com/weirmq/weir/internal/kafka/wire"
)

var (
	requestDuration     = metrics.Durations("weir_request_duration_seconds", "Time from a request's last byte to its response being ready. It includes the wait that a Fetch or JoinGroup asks for.", "api")
	requestBytes        = metrics.Counter("weir_request_bytes_total", "Bytes of requests.", "api")
	responseBytes       = metrics.Counter("weir_response_bytes_total", "Bytes of responses, with their records.", "api")
	responseErrors      = metrics.Counter("weir_response_errors_total", "Error codes in responses, one for each partition or other element that has one.", "api", "error")
	allErrors           = metrics.Counter("weir_errors_total", "The same errors as `weir_response_errors_total`, over all APIs. Every error has its series from the start, so use this one for alerts.", "error")
	openConnections     = metrics.Gauge("weir_connections", "Open client connections.")
	connectionLimit     = metrics.Gauge("weir_connections_limit", "The most connections that the settings, the memory and the descriptors allow.")
	acceptedConnections = metrics.Counter("weir_connections_total", "Client connections that were let in.")
	refusals            = metrics.Counter("weir_refusals_total", "Connections closed, and batches refused, for passing a limit.", "limit")
	panics              = metrics.Counter("weir_handler_panics_total", "Connections closed by a bug in Weir. The log has the stack.")
	heldMemory          = metrics.Gauge("weir_request_memory_bytes", "Memory charged to frames on their way in (receiving), and to decoded requests and unsent responses (working).", "pool")
	heldMemoryLimit     = metrics.Gauge("weir_request_memory_limit_bytes", "The size of each pool of request memory.", "pool")
	waitingFrames       = metrics.Gauge("weir_requests_waiting_for_memory", "Requests that are not being read, as the receiving pool is full.")
)

// counts is what the server has counted since it started.
type counts struct {
	byAPI    [kmsg.MaxKey + 1]apiCounts
	refusals [len(limitNames)]refusalCount
	panics   atomic.Int64
}

type apiCounts struct {
	duration                    metrics.Histogram
	requestBytes, responseBytes atomic.Int64
	errors                      metrics.Tally[int16]
}

func (a *apiCounts) countErrors(response kmsg.Response) {
	wire.EachError(response, func(code int16) {
		if kerr.TypedErrorForCode(code).Code != code { // an injected fault may have any number
			code = kerr.UnknownServerError.Code
		}
		a.errors.Add(code, 1)
	})
}

// Collect adds the metrics of requests and connections to a scrape.
func (s *Server) Collect(scrape *metrics.Scrape) {
	byCode := map[int16]int64{}
	for key := range s.counts.byAPI {
		api, name := &s.counts.byAPI[key], kmsg.Key(key).Name()
		for code, count := range api.errors.All() {
			scrape.Add(responseErrors, count, name, kerr.TypedErrorForCode(code).Message)
			byCode[code] += count
		}
		if api.requestBytes.Load() == 0 {
			continue
		}
		scrape.AddHistogram(requestDuration, &api.duration, name)
		scrape.Add(requestBytes, api.requestBytes.Load(), name)
		scrape.Add(responseBytes, api.responseBytes.Load(), name)
	}
	for code := kerr.UnknownServerError.Code; code <= math.MaxUint8; code++ {
		if known := kerr.TypedErrorForCode(code); known != nil && known.Code == code {
			scrape.Add(allErrors, byCode[code], known.Message)
		}
	}
	for i, name := range limitNames {
		scrape.Add(refusals, s.counts.refusals[i].total.Load(), name)
	}
	scrape.Add(panics, s.counts.panics.Load())

	table := &s.connections
	open, accepted := table.count()
	most, _ := s.maxConnections()
	scrape.Add(openConnections, int64(open))
	scrape.Add(acceptedConnections, int64(accepted))
	scrape.Add(connectionLimit, int64(most))
	receiving, waiting := table.receiving.usage()
	scrape.Add(heldMemory, receiving, "receiving")
	scrape.Add(heldMemory, table.workingBytes.Load(), "working")
	scrape.Add(heldMemoryLimit, table.limits.ReceivingBytes, "receiving")
	scrape.Add(heldMemoryLimit, table.limits.WorkingBytes, "working")
	scrape.Add(waitingFrames, int64(waiting))
}
