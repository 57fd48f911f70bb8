tests/services/kafka.sh install # the tests start their own brokers
