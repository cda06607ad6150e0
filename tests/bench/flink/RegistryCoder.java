import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.flink.formats.avro.SchemaCoder;

/** A zero byte and a schema's id. It remembers the last schema, since a topic here has only one. */
final class RegistryCoder implements SchemaCoder
{
    private static final ObjectMapper JSON = new ObjectMapper();

    private final String subject;
    private final ByteBuffer frame = ByteBuffer.allocate(5);
    private int id = -1;
    private Schema schema;

    RegistryCoder(String subject)
    {
        this.subject = subject;
    }

    @Override public Schema readSchema(InputStream in) throws IOException
    {
        if (in.read(frame.array()) != frame.capacity() || frame.get(0) != 0)
            throw new IOException("the message is not framed");
        if (frame.getInt(1) != id) {
            id = frame.getInt(1);
            schema =
                new Schema.Parser().parse(ask("/schemas/ids/" + id, null).get("schema").asText());
        }
        return schema;
    }

    @Override public void writeSchema(Schema written, OutputStream out) throws IOException
    {
        if (id < 0) {
            var body = Map.of("schema", written.toString());
            id = ask("/subjects/" + subject + "/versions", body).get("id").asInt();
        }
        out.write(frame.putInt(1, id).array());
    }

    private static JsonNode ask(String path, Object body) throws IOException
    {
        URLConnection connection = URI.create(System.getProperty("registry") + path)
                                       .toURL()
                                       .openConnection(Proxy.NO_PROXY);

        if (body != null) {
            connection.setDoOutput(true);
            connection.setRequestProperty("Content-Type", "application/vnd.schemaregistry.v1+json");
            JSON.writeValue(connection.getOutputStream(), body);
        }
        return JSON.readTree(connection.getInputStream());
    }
}
