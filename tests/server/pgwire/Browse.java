import java.sql.*;
import java.util.*;

/** Does with the JDBC driver what a BI tool does, and prints a line for each step. */
public class Browse {
    static void print(String step, ResultSet rows, String... columns) throws SQLException {
        List<String> cells = new ArrayList<>();
        while (rows.next()) {
            for (String column : columns) cells.add(String.valueOf(rows.getObject(column)));
        }
        System.out.println(step + ": " + String.join(" ", cells));
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection db = DriverManager.getConnection(arguments[0], arguments[1], arguments[2])) {
            DatabaseMetaData about = db.getMetaData();
            System.out.println("server: " + about.getDatabaseMajorVersion() + " " + db.getSchema() + " " + db.isValid(60));
            print("catalogs", about.getCatalogs(), "TABLE_CAT");
            print("schemas", about.getSchemas(), "TABLE_SCHEM");
            print("tables", about.getTables(null, null, "%", new String[] {"TABLE", "VIEW"}), "TABLE_NAME");
            print("columns", about.getColumns(null, "public", "people", "%"), "COLUMN_NAME", "TYPE_NAME");
            print("places", about.getColumns(null, "public", "people", "pay"), "DECIMAL_DIGITS");
            print("primary keys", about.getPrimaryKeys(null, "public", "people"), "COLUMN_NAME");
            print("foreign keys", about.getImportedKeys(null, "public", "orders"), "FKCOLUMN_NAME", "PKTABLE_NAME");
            print("indexes", about.getIndexInfo(null, "public", "people", false, true), "INDEX_NAME");
            print("functions", about.getFunctions(null, "public", "%"), "FUNCTION_NAME");
            print("procedures", about.getProcedures(null, "public", "%"), "PROCEDURE_NAME");
            print("own types", about.getUDTs(null, "public", "%", null), "TYPE_NAME");
            System.out.println("types: " + about.getTypeInfo().next() + " " + about.getSQLKeywords().isEmpty());

            db.setAutoCommit(false);
            db.setReadOnly(true);
            db.setTransactionIsolation(db.getTransactionIsolation());
            db.rollback(db.setSavepoint());
            db.createStatement().execute("SET hushql.reuse = off");
            PreparedStatement asked = db.prepareStatement(
                "SELECT town, count(*) AS n, sum(pay) AS pay FROM people WHERE id >= ? AND born >= ? AND town <> ? "
                + "GROUP BY town ORDER BY town");
            ResultSetMetaData shape = asked.getMetaData();
            System.out.println("described: " + shape.getColumnTypeName(1) + " " + shape.getColumnClassName(2));
            asked.setInt(1, 200);
            asked.setDate(2, java.sql.Date.valueOf("2000-01-01"));
            asked.setString(3, "'; DROP TABLE people");
            asked.setFetchSize(1);
            print("answer", asked.executeQuery(), "town", "n");

            // From the fifth use, the driver keeps the statement on the server and asks for binary values.
            PreparedStatement days = db.prepareStatement("SELECT * FROM days WHERE at > ? AND price = ?");
            for (int use = 0; use < 7; use++) {
                days.setTimestamp(1, Timestamp.valueOf("2024-01-31 09:30:05"));
                days.setBigDecimal(2, new java.math.BigDecimal("1.5"));
                print("day", days.executeQuery(), "n", "price", "ratio", "day", "at", "is_open");
            }
            try {
                db.createStatement().executeQuery("SELECT * FROM people");
            } catch (SQLException refusal) {
                System.out.println("refusal: " + refusal.getSQLState());
            }
            db.commit();
        }
    }
}
