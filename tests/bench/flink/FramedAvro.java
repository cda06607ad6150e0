import java.util.Set;
import org.apache.avro.generic.GenericRecord;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.avro.AvroRowDataDeserializationSchema;
import org.apache.flink.formats.avro.AvroRowDataSerializationSchema;
import org.apache.flink.formats.avro.AvroToRowDataConverters;
import org.apache.flink.formats.avro.RegistryAvroDeserializationSchema;
import org.apache.flink.formats.avro.RegistryAvroSerializationSchema;
import org.apache.flink.formats.avro.RowDataToAvroConverters;
import org.apache.flink.formats.avro.typeutils.AvroSchemaConverter;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.format.DecodingFormat;
import org.apache.flink.table.connector.format.EncodingFormat;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.factories.DeserializationFormatFactory;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.SerializationFormatFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Stands in for the format "avro-confluent", whose registry client is not on Maven Central. The
 * rows go through Flink's own Avro classes; only the five bytes of framing are RegistryCoder's.
 */
public final class FramedAvro implements DeserializationFormatFactory, SerializationFormatFactory
{
    private static final ConfigOption<String> SUBJECT =
        ConfigOptions.key("subject").stringType().noDefaultValue();

    private record Decoding() implements DecodingFormat<DeserializationSchema<RowData>>
    {
        @Override
        public DeserializationSchema<RowData> createRuntimeDecoder(
            DynamicTableSource.Context context, DataType type)
        {
            RowType row = (RowType)type.getLogicalType();
            var records = new RegistryAvroDeserializationSchema<>(
                GenericRecord.class, AvroSchemaConverter.convertToSchema(row.copy(false)),
                () -> new RegistryCoder(null));

            return new AvroRowDataDeserializationSchema(
                records, AvroToRowDataConverters.createRowConverter(row),
                context.createTypeInformation(type));
        }

        @Override public ChangelogMode getChangelogMode()
        {
            return ChangelogMode.insertOnly();
        }
    }

    private record Encoding(String subject) implements EncodingFormat<SerializationSchema<RowData>>
    {
        @Override
        public SerializationSchema<RowData> createRuntimeEncoder(DynamicTableSink.Context context,
                                                                 DataType type)
        {
            RowType row = (RowType)type.getLogicalType().copy(false);
            String name = subject; // so that the lambda can be serialized without this record
            var records = RegistryAvroSerializationSchema.forGeneric(
                AvroSchemaConverter.convertToSchema(row), () -> new RegistryCoder(name));

            return new AvroRowDataSerializationSchema(row, records,
                                                      RowDataToAvroConverters.createConverter(row));
        }

        @Override public ChangelogMode getChangelogMode()
        {
            return ChangelogMode.insertOnly();
        }
    }

    @Override
    public DecodingFormat<DeserializationSchema<RowData>>
    createDecodingFormat(DynamicTableFactory.Context context, ReadableConfig options)
    {
        return new Decoding();
    }

    @Override
    public EncodingFormat<SerializationSchema<RowData>>
    createEncodingFormat(DynamicTableFactory.Context context, ReadableConfig options)
    {
        return new Encoding(options.get(SUBJECT));
    }

    @Override public String factoryIdentifier()
    {
        return "framed-avro";
    }

    @Override public Set<ConfigOption<?>> requiredOptions()
    {
        return Set.of();
    }

    @Override public Set<ConfigOption<?>> optionalOptions()
    {
        return Set.of(SUBJECT);
    }
}
