package gpusleuth.flink;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads the library that travels in the jar. */
final class NativeLibrary {
  private static final String NAME = "libgpusleuth_jni.so";

  private static boolean loaded;

  private NativeLibrary() {}

  /** The JVM gives a file to one class loader only, and each job has its own loader. So each gets its own copy. */
  static synchronized void load() {
    if (loaded) {
      return;
    }
    String architecture = System.getProperty("os.arch");
    try (InputStream packed = NativeLibrary.class.getResourceAsStream("/native/" + architecture + "/" + NAME)) {
      if (packed == null) {
        throw new IllegalStateException("this jar was not built for " + architecture + "; build it on such a machine");
      }
      Path folder = Files.createTempDirectory("gpusleuth");
      Path copy = folder.resolve(NAME);
      try {
        Files.copy(packed, copy);
        System.load(copy.toAbsolutePath().toString());
      } finally {
        Files.deleteIfExists(copy);
        Files.delete(folder);
      }
    } catch (IOException error) {
      throw new UncheckedIOException("cannot unpack " + NAME + " into java.io.tmpdir", error);
    } catch (UnsatisfiedLinkError error) {
      throw new IllegalStateException("cannot load " + NAME + ". It needs a glibc as new as that of the machine that "
          + "built the jar, and a java.io.tmpdir that is not mounted noexec", error);
    }
    loaded = true;
  }
}
