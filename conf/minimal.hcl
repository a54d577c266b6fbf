# The least that runs: one source, and one login that gets its log unchanged.

data_dir = "data"

source {
  address  = "db1"
  user     = "relay"
  password = env("SOURCE_PASSWORD")
}

downstream "replica" {
  password = env("REPLICA_PASSWORD")
}
