import { Badge } from "../views/shell";
import { type TopicPartitions, type TransactionList, withQuery } from "./api";
import { ActionButton, ActionOutcome, useAction } from "./faults";
import { duration, localTime, name } from "./format";
import { useLive, useSession } from "./live";
import { Heading, Loaded, Pager, pageSize, Table } from "./parts";
import { numberIn, partitionHref } from "./route";

const mostPartitions = 8;

function PartitionLinks({ topics }: { topics: TopicPartitions[] }) {
  const all = topics.flatMap(({ topic, partitions }) => partitions.map((partition) => ({ topic, partition })));
  return (
    <span class="row">
      {all.slice(0, mostPartitions).map(({ topic, partition }) => (
        <a key={`${topic} ${partition}`} href={partitionHref(topic, partition)}>
          {topic}-{partition}
        </a>
      ))}
      {all.length > mostPartitions && <span class="muted">and {all.length - mostPartitions} more</span>}
    </span>
  );
}

export function TransactionsPage({ query }: { query: URLSearchParams }) {
  const skip = numberIn(query, "skip") ?? 0;
  const live = useLive<TransactionList>(withQuery("/transactions", { skip, limit: pageSize }), 1000);
  const action = useAction();
  const faults = !!useSession().cluster?.faults_enabled;
  return (
    <>
      <Heading title="Open transactions" />
      <p class="muted">
        Until a transaction ends, <code>read_committed</code> consumers wait at its first offset.{" "}
        <a href="/playground/txn-timeout">See it in the playground</a>.
      </p>
      <ActionOutcome of={action} />
      <Loaded live={live}>
        {({ transactions, total, now }) => (
          <div class="card flush stacked">
            <Table
              label="Open transactions"
              rows={transactions}
              keyOf={(row) => row.transactional_id}
              empty="No transaction is open."
              columns={[
                { title: "Transactional id", class: "name", cell: (row) => <b>{name(row.transactional_id)}</b> },
                {
                  title: "State",
                  cell: (row) => (
                    <Badge tone="violet" icon="clock">
                      {row.state}
                    </Badge>
                  ),
                },
                {
                  title: "Open for",
                  class: "tight",
                  cell: (row) => (
                    <span title={`since ${localTime(row.started_at)}`}>
                      {duration(Date.parse(now) - Date.parse(row.started_at))} <span class="muted">of {duration(row.timeout_ms)}</span>
                    </span>
                  ),
                },
                { title: "Producer", class: "tight wide", cell: (row) => `id ${row.producer_id}, epoch ${row.producer_epoch}` },
                { title: "Partitions", class: "name", cell: (row) => <PartitionLinks topics={row.topics} /> },
                faults && {
                  title: "Faults",
                  cell: ({ transactional_id }) => (
                    <span class="row">
                      <ActionButton with={action} label="Abort" body={{ action: "abort-transaction", transactional_id }} />
                      <ActionButton with={action} label="Fence" body={{ action: "fence-producer", transactional_id }} />
                    </span>
                  ),
                },
              ]}
            />
            <Pager skip={skip} total={total} />
          </div>
        )}
      </Loaded>
    </>
  );
}
