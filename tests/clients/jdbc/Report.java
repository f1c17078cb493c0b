import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.sql.*;
import java.time.*;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/**
 * Usage: Report.java URL, with a query on each line of the input. Prints a line of "label TAB outcome" for each, and
 * then for writes with parameters and for the database's metadata.
 */
public class Report {
  interface Source {
    ResultSet open() throws SQLException;
  }

  public static void main(String[] arguments) throws Exception {
    try (Connection connection = DriverManager.getConnection(arguments[0])) {
      // The driver asks for the JVM's zone, and Ingot has only UTC.
      connection.createStatement().execute("SET TimeZone = 'UTC'");
      for (String sql : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
        report(sql, () -> connection.prepareStatement(sql).executeQuery());
      }
      reportParameters(connection);
      reportMetadata(connection.getMetaData());
    }
  }

  static void reportParameters(Connection connection) throws SQLException {
    Timestamp noon = Timestamp.valueOf("2026-03-01 12:00:00.123456789");
    Date day = Date.valueOf("2026-03-01");
    connection.createStatement().execute("DELETE FROM written");
    PreparedStatement insert = connection.prepareStatement("INSERT INTO written VALUES (?, ?, ?, ?, ?, ?, ?)");
    // More often than the driver takes to prepare a statement on the server.
    for (int key = 0; key < 7; key++) {
      insert.setInt(1, key);
      insert.setTimestamp(2, noon);
      insert.setTimestamp(3, noon);
      insert.setDate(4, day);
      insert.setBytes(5, new byte[] {0, -1, 'a'});
      insert.setArray(6, connection.createArrayOf("int4", new Integer[] {1, null}));
      insert.setString(7, "C:\\{x}");
      insert.executeUpdate();
    }
    insert.setInt(1, 7);
    insert.setObject(2, LocalDateTime.of(2026, 7, 1, 0, 30));
    insert.setObject(3, OffsetDateTime.of(2026, 7, 1, 0, 30, 0, 0, ZoneOffset.ofHours(2)));
    insert.setObject(4, LocalDate.of(2026, 7, 1));
    insert.setNull(5, Types.BINARY);
    insert.addBatch();
    insert.executeBatch();
    report("written", () -> query(connection, "SELECT k, ts::text, tz::text, d, raw, ints, s FROM written ORDER BY k"));
    report("by time", () -> query(connection, "SELECT count(*) FROM written WHERE ts = ? AND tz = ? AND d = ?", noon, noon, day));
    report("through a view", () -> query(connection, "SELECT id FROM halves WHERE coalesce(ts, ?) < ? ORDER BY id", noon, Timestamp.valueOf("2026-03-01 14:30:00")));
    report("cast", () -> query(connection, "SELECT ?::timestamp::text AS a, ?::date AS b, ?::time AS c", noon, day, Time.valueOf("00:30:00")));
    report("numbers", () -> query(connection, "SELECT ? / ? AS a, ? * 2 AS b, NOT ? AS c", 7, 2L, new BigDecimal("0.25"), true));
  }

  static ResultSet query(Connection connection, String sql, Object... values) throws SQLException {
    PreparedStatement statement = connection.prepareStatement(sql);
    for (int at = 0; at < values.length; at++) statement.setObject(at + 1, values[at]);
    return statement.executeQuery();
  }

  static void reportMetadata(DatabaseMetaData data) {
    report("getTables", () -> data.getTables(null, "public", "%al%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME", "TABLE_TYPE");
    report("getColumns", () -> data.getColumns(null, "public", "things", "__"), "COLUMN_NAME", "DATA_TYPE", "TYPE_NAME", "COLUMN_SIZE", "NULLABLE", "ORDINAL_POSITION");
    report("getColumns of numeric", () -> data.getColumns(null, "public", "things", "n"), "COLUMN_SIZE", "DECIMAL_DIGITS");
    report("getColumns of array", () -> data.getColumns(null, "public", "things", "ints"), "DATA_TYPE", "TYPE_NAME");
    report("getPrimaryKeys", () -> data.getPrimaryKeys(null, "public", "stock"), "COLUMN_NAME", "KEY_SEQ", "PK_NAME");
    report("getIndexInfo", () -> data.getIndexInfo(null, "public", "stock", true, true), "INDEX_NAME", "NON_UNIQUE", "ORDINAL_POSITION", "COLUMN_NAME");
    report("getImportedKeys", () -> data.getImportedKeys(null, "public", "stock"), "FK_NAME");
    report("getTypeInfo", data::getTypeInfo, "TYPE_NAME", "DATA_TYPE");
  }

  /** Of the given columns, or else all. */
  static void report(String label, Source source, String... wanted) {
    List<String> lines = new ArrayList<>();
    try (ResultSet rows = source.open()) {
      List<Integer> columns = new ArrayList<>();
      for (String name : wanted) columns.add(rows.findColumn(name));
      for (int at = 1; wanted.length == 0 && at <= rows.getMetaData().getColumnCount(); at++) columns.add(at);
      List<String> cells = new ArrayList<>();
      for (int column : columns) cells.add(rows.getMetaData().getColumnLabel(column));
      lines.add(String.join("|", cells));
      while (rows.next()) {
        cells.clear();
        for (int column : columns) cells.add(text(rows.getObject(column)));
        lines.add(String.join("|", cells));
      }
    } catch (SQLException error) {
      lines = List.of("ERROR " + error.getSQLState() + " " + error.getMessage());
    }
    System.out.println(label + "\t" + String.join("\t", lines).replace("\n", "\\n"));
  }

  static String text(Object value) throws SQLException {
    if (value instanceof Number) return new BigDecimal(value.toString()).stripTrailingZeros().toPlainString();
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Array array) {
      List<String> items = new ArrayList<>();
      for (Object item : (Object[]) array.getArray()) items.add(text(item));
      return items.toString();
    }
    if (value instanceof org.postgresql.util.PGobject json && json.getType().equals("json"))
      return String.valueOf(json.getValue()).replace(" ", "");
    return String.valueOf(value);
  }
}
