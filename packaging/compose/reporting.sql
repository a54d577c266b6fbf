-- This replica has no email.
SET sql_log_bin = 0;
CREATE TABLE shop.accounts (id INT PRIMARY KEY, name VARCHAR(20), balance INT);

-- Replication starts by itself when the server does.
CHANGE MASTER TO MASTER_HOST = 'relay', MASTER_PORT = 3307, MASTER_USER = 'reporting', MASTER_PASSWORD = 'example',
  MASTER_USE_GTID = slave_pos, MASTER_CONNECT_RETRY = 2;
