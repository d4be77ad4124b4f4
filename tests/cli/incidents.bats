#!/usr/bin/env bats
# Real recordings of staged incidents. The expected figures follow from how each was staged.

load ../common

# Its own finding, and none of the others that say why.
gives_only() {
    exits 0 shardprof report "$TOP/tests/data/incidents/$1.shardprof" --json
    holds "[.findings[] | select(.id | IN(\"pegged\", \"imbalance\") | not) | [.id, .shard, .severity]] == [[\"$1\", 0, \"warning\"]]"
}

@test "16 reads queued for a disk that is configured for 2,000 a second, beside streaming" {
    gives_only io-queue
    # Little's law.
    holds 'finding("io-queue").evidence | .class == "statement" and .capacity_used > 90 and
        (.queue_ms * .operations_per_second / 1000 | near(16; 1))'
    has_pinned_fields shardprof-io
}

@test "16 reads queued for a cgroup's limit of 200 a second" {
    gives_only slow-disk
    holds 'finding("slow-disk").evidence | (.disk_ms | near(80; 4)) and .cgroup == "/db" and .limit_operations_per_second == 200'
}

@test "a task that throws all the time" {
    gives_only exceptions
    holds 'finding("exceptions").evidence | .percent > 80 and .caller == "store::reject_request"'
    holds 'finding("pegged").message | test("mostly by throwing exceptions")'
    has_pinned_fields shardprof-overheads
}

@test "300 fibres of short tasks" {
    gives_only backlog
    holds 'finding("backlog").evidence | .group == "statement" and (.queue_length | near(300; 2)) and .wait_ms > 10'
}
