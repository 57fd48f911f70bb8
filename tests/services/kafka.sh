#!/usr/bin/env bash
# Throw-away Apache Kafka in KRaft mode on 127.0.0.1, for tests and for trying it out (Debian 12).
#   kafka.sh start [DIR]   prints "export" lines; use as: eval "$(kafka.sh start)"
#   kafka.sh stop DIR
#   kafka.sh install       only fetches Kafka, with Maven, which `start` does too
# Broker N's process id is in DIR/N/pid, and `start DIR` brings back brokers that have stopped.
# The first start in DIR reads:
#   KAFKA_BROKERS       1 (the default) or 3
#   KAFKA_PORT          the first broker's port; by default any free one
#   KAFKA_PASSWORD      adds a TLS listener for the SASL PLAIN user "test"; DIR/ca.pem verifies it
#   KAFKA_PROPERTIES    further lines for server.properties
# KAFKA_JAVA_OPTIONS replaces the options for a small heap and a quick start.
set -euo pipefail
version=4.1.2
libs=${GENOMILL_PEERS:-$HOME/.cache/genomill-peers}/kafka-$version
quick="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx384m"
cmd=${1:?usage: $0 start [DIR] | stop DIR | install}
[[ $cmd != stop ]] || : "${2:?DIR is required}"
[[ $cmd == install ]] || dir=$(realpath -m "${2:-$(mktemp -d)}")

dependency() { # GROUP ARTIFACT VERSION
    echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version>
        <exclusions><exclusion><groupId>org.apache.kafka</groupId>
        <artifactId>connect-runtime</artifactId></exclusion></exclusions></dependency>"
}

install_kafka() {
    if ! type java mvn openssl python3 &>/dev/null; then
        source "$(dirname "$0")/../../.ci/tools.sh"
        apt_install default-jre-headless maven openssl python3
    fi
    [[ -d $libs ]] && return
    mkdir -p "$(dirname "$libs")"
    local work
    work=$(mktemp -d "$libs.XXXX")
    echo "<project><modelVersion>4.0.0</modelVersion><groupId>genomill</groupId>
        <artifactId>kafka</artifactId><version>1</version><dependencies>
        $(dependency org.apache.kafka kafka_2.13 $version)
        $(dependency org.apache.kafka kafka-tools $version)
        $(dependency org.slf4j slf4j-simple 1.7.36)</dependencies></project>" >"$work/pom.xml"
    MAVEN_OPTS="$quick ${MAVEN_OPTS:-}" mvn --quiet --batch-mode --file "$work/pom.xml" \
        -DincludeScope=runtime -DoutputDirectory="$work/libs" \
        org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
    mv -T "$work/libs" "$libs" || [[ -d $libs ]] # another start may have been quicker
    rm -r "$work"
}

free_ports() { # COUNT, from below the range that outgoing connections take theirs from
    python3 -c 'import random, socket, sys
left = int(sys.argv[1])
for port in random.sample(range(20000, 32000), 500):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        continue
    print(port)
    if not (left := left - 1):
        break' "$1"
}

configure() {
    local count=${KAFKA_BROKERS:-1} node ports voters=() plain=() secure=() cluster
    [[ $count == [13] ]] || { echo "KAFKA_BROKERS must be 1 or 3" >&2; exit 2; }
    mapfile -t ports < <(free_ports $((3 * count)))
    ports[0]=${KAFKA_PORT:-${ports[0]}}
    for ((node = 0; node < count; node++)); do
        plain+=("127.0.0.1:${ports[node]}")
        secure+=("127.0.0.1:${ports[count + node]}")
        voters+=("$((node + 1))@127.0.0.1:${ports[2 * count + node]}")
    done
    mkdir -p "$dir"
    if [[ -n ${KAFKA_PASSWORD:-} ]]; then
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test \
            -addext subjectAltName=IP:127.0.0.1 -keyout "$dir/server.pem" -out "$dir/ca.pem" 2>/dev/null
        cat "$dir/ca.pem" >>"$dir/server.pem"
    fi
    cluster=$(openssl rand -hex 10)AA
    for ((node = 0; node < count; node++)); do
        local home=$dir/$((node + 1)) listeners=PLAINTEXT://${plain[node]}
        listeners+=${KAFKA_PASSWORD:+,SASL_SSL://${secure[node]}}
        mkdir -p "$home"
        cat >"$home/server.properties" <<END
process.roles=broker,controller
node.id=$((node + 1))
log.dirs=$home/data
controller.quorum.voters=$(IFS=,; echo "${voters[*]}")
controller.listener.names=CONTROLLER
listeners=$listeners,CONTROLLER://${voters[node]#*@}
advertised.listeners=$listeners
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=3
offsets.topic.replication.factor=$count
transaction.state.log.num.partitions=3
transaction.state.log.replication.factor=$count
transaction.state.log.min.isr=$(((count + 1) / 2))
log.cleaner.dedupe.buffer.size=16777216
${KAFKA_PASSWORD:+sasl.enabled.mechanisms=PLAIN
ssl.keystore.type=PEM
ssl.keystore.location=$dir/server.pem
listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_test=\"$KAFKA_PASSWORD\";}
${KAFKA_PROPERTIES:-}
END
        java $quick -cp "$libs/*" kafka.tools.StorageTool format --cluster-id "$cluster" \
            --config "$home/server.properties" >"$home/log" 2>&1 || { tail "$home/log" >&2; exit 1; }
    done
    (
        IFS=,
        printf 'export KAFKA_STATE=%q KAFKA_LIBS=%q KAFKA_BOOTSTRAP=%s\n' "$dir" "$libs" "${plain[*]}"
        [[ -z ${KAFKA_PASSWORD:-} ]] || echo "export KAFKA_SECURE_BOOTSTRAP=${secure[*]}"
    ) >"$dir/exports"
}

running() { grep -qsaF -- "$1/" "/proc/$(cat "$1/pid" 2>/dev/null || echo none)/cmdline"; }

launch() { # HOME
    : >"$1/log"
    setsid java ${KAFKA_JAVA_OPTIONS:-$quick} -cp "$libs/*" \
        -Dorg.slf4j.simpleLogger.defaultLogLevel=warn \
        -Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info \
        kafka.Kafka "$1/server.properties" </dev/null >>"$1/log" 2>&1 &
    echo $! >"$1/pid"
}

await() { # HOME
    for _ in {1..900}; do
        grep -q 'Kafka Server started' "$1/log" && return
        sleep 0.2
        running "$1" || break
    done
    tail "$1/log" >&2
    stop_all
    exit 1
}

stop_all() {
    # All at once and without warning: the last of three would wait for a quorum that has gone.
    for home in "$dir"/[1-3]; do ! running "$home" || kill -KILL "$(cat "$home/pid")"; done
    for home in "$dir"/[1-3]; do while running "$home"; do sleep 0.1; done; done
}

case $cmd in
install) install_kafka >&2 ;;
start)
    install_kafka >&2
    [[ -f $dir/exports ]] || configure
    for home in "$dir"/[1-3]; do running "$home" || launch "$home"; done
    for home in "$dir"/[1-3]; do await "$home"; done
    cat "$dir/exports"
    ;;
stop) stop_all ;;
*) echo "unknown command: $cmd" >&2; exit 2 ;;
esac
