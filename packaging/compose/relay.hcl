listen   = "0.0.0.0:3307"
data_dir = "/var/lib/binlog-relay"

admin {
  listen = "0.0.0.0:9307"
}

source {
  address  = "source:3306"
  user     = "relay"
  password = "example"
}

downstream "reporting" {
  password = "example"

  replica {
    address  = "reporting:3306"
    user     = "relay"
    password = "example"
  }
}

downstream "archive" {
  password = "example"

  replica {
    address  = "archive:3306"
    user     = "relay"
    password = "example"
  }
}
