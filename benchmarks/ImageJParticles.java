// Times ImageJ from an image file to its particles' measurements, with gpu_thyro's default settings.
// Prints the seconds for all the files, after a warm-up, and then the number of particles.

import ij.IJ;
import ij.ImagePlus;
import ij.measure.Measurements;
import ij.measure.ResultsTable;
import ij.plugin.filter.BackgroundSubtracter;
import ij.plugin.filter.ParticleAnalyzer;
import ij.process.ByteProcessor;
import ij.process.ColorProcessor;

public class ImageJParticles implements Measurements {
    static final int WARM_UPS = 3;
    static final int MEASURED = AREA | MEAN | STD_DEV | MODE | MIN_MAX | MEDIAN | SKEWNESS | KURTOSIS
        | INTEGRATED_DENSITY | PERIMETER | SHAPE_DESCRIPTORS | FERET;

    static int countParticles(String file) {
        ColorProcessor field = (ColorProcessor) IJ.openImage(file).getProcessor();
        new BackgroundSubtracter().rollingBallBrightnessBackground(field, 50, false, true, false, true, true);
        ByteProcessor green = field.getChannel(2, null);
        green.setAutoThreshold("Default");
        ResultsTable results = new ResultsTable();
        new ParticleAnalyzer(ParticleAnalyzer.INCLUDE_HOLES, MEASURED, results, 0, Double.MAX_VALUE)
            .analyze(new ImagePlus("", green));
        return results.size();
    }

    public static void main(String[] files) {
        for (int round = 0; round < WARM_UPS; round++) countParticles(files[0]);
        long started = System.nanoTime(), particles = 0;
        for (String file : files) particles += countParticles(file);
        System.out.println((System.nanoTime() - started) / 1e9 + " " + particles);
        System.exit(0);
    }
}
